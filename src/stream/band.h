// The rows that wait for one band of objects, and the rules for when they are merged into it.
//
// A merge rewrites the band's objects, so merging every batch would cost the square of their size.
// Rows are merged when no more are expected, and before that whenever they double what is stored.
#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "stream/destination.h"
#include "stream/row_batch.h"

namespace blazarr {

// What this writer has done to a band before. Rows are counted over all its lanes.
struct BandHistory {
  std::int64_t lanes = 0;
  std::int64_t capacity = 0;
  std::int64_t stored_rows = 0;
  std::int64_t finished_lanes = 0;
};

// A batch, and how the scheduler accounts for it.
struct Delivery {
  std::unique_ptr<Batch> batch;
  std::uint64_t ticket = 0;
  // In memory that is set aside for waiting, and not that of the queue.
  bool held = false;
  std::int64_t spooled_bytes = 0;
};

// Not thread-safe.
class Band {
 public:
  using Clock = std::chrono::steady_clock;

  // Rows of up to so many bytes wait so long for the rest of a large band, even if they double it.
  struct Leeway {
    std::uint64_t bytes = 0;
    Clock::time_point until = {};
  };

  Band(Destination& destination, const BandHistory& history, const Leeway& leeway);

  Destination& destination() const { return destination_; }

  // A batch is on its way. `active_lanes` of the band's lanes have been pushed to.
  void expect(bool finishes_lane, std::int64_t active_lanes);
  // Asks for a merge as soon as all that is expected now has come.
  void hurry();
  // An expected batch has come, or has failed. `hurried` if it was expected at the last `hurry`.
  void stop_expecting(bool hurried);
  void add(Delivery delivery);

  // Whether adding `batch`, which is expected, would make the band due.
  bool is_due_with(const Batch& batch, bool hurried) const;
  bool is_due() const { return is_due(expected_, awaited_, waiting_rows_); }
  // Whether a merge is worth it when there is time to spare.
  bool is_ripe(Clock::time_point now) const;
  bool is_empty() const { return expected_ == 0 && waiting_.empty(); }
  bool is_large() const { return is_large(history_.capacity); }
  bool has_much_waiting() const { return is_large(waiting_rows_); }
  // Whether `batch` is better encoded now than kept in memory for the merge.
  bool encodes_early(const Batch& batch) const;

  // Takes what waits, to merge it. If that is interrupted, `put_back` undoes this.
  std::vector<Delivery> take();
  void put_back(std::vector<Delivery> taken);

 private:
  bool is_due(std::int64_t expected, std::int64_t awaited, std::int64_t waiting_rows) const;
  bool may_wait(std::int64_t waiting_rows, Clock::time_point now) const;
  bool doubles(std::int64_t waiting_rows) const;
  bool is_large(std::int64_t rows) const;
  std::uint64_t bytes_of(std::int64_t rows) const;

  Destination& destination_;
  BandHistory history_;
  Leeway leeway_;
  // Whether a lane came after another had finished. More may follow, so that all the active lanes
  // have finished no longer says that the band is done.
  bool staggered_ = false;
  std::int64_t active_lanes_ = 0;
  std::int64_t expected_ = 0;
  // Of those, the ones that a hurried merge waits for.
  std::int64_t awaited_ = 0;
  bool hurried_ = false;
  std::vector<Delivery> waiting_;
  std::int64_t waiting_rows_ = 0;
  // Since when a lane has had its last rows of the band waiting.
  std::optional<Clock::time_point> blocking_since_;
};

}  // namespace blazarr
