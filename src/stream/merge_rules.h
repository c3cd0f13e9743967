// The rows that wait for one band of objects, and the rules for when they are merged into it.
//
// A merge commits waiting rows to the band's objects. It rewrites them, so merging every batch
// would cost the square of their size. Rows are merged when no more are expected, and before that
// whenever they would double what is stored. docs/streaming.md lists all the rules.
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

// Where the rows of a submitted batch are, and so which limit they count against.
enum class RowsIn : std::uint8_t { kQueueMemory, kBandMemory, kSpool };

// A batch that has been submitted, and not yet merged.
struct PendingBatch {
  std::unique_ptr<RowBatch> batch;
  // Batches are numbered from 1, in the order of submission.
  std::uint64_t sequence = 0;
  RowsIn rows_in = RowsIn::kQueueMemory;
};

// Not thread-safe.
class Band {
 public:
  using Clock = std::chrono::steady_clock;

  // Until `until`, up to `bytes` of rows wait for the rest of a large band, even if they would
  // double what is stored.
  struct GracePeriod {
    std::uint64_t bytes = 0;
    Clock::time_point until = {};
  };

  Band(Destination& destination, const BandHistory& history, const GracePeriod& grace);

  Destination& destination() const { return destination_; }

  // Notes that a batch is on its way. `active_lanes` of the band's lanes have been pushed to.
  void expect(bool finishes_lane, std::int64_t active_lanes);
  // Asks for a merge as soon as the batches that are expected now have come.
  void request_flush();
  // Notes that an expected batch has come or failed. `in_flush` says whether it was already
  // expected at the last `request_flush`.
  void stop_expecting(bool in_flush);
  void add(PendingBatch pending);

  // A band that is due must be merged now. The first call asks whether adding `batch`, which is
  // expected, would make it due.
  bool is_due_with(const RowBatch& batch, bool in_flush) const;
  bool is_due() const { return is_due(expected_, expected_in_flush_, waiting_rows_); }
  // Whether a band that is not due should still be merged when the throttle allows.
  bool is_worth_merging(Clock::time_point now) const;
  bool is_empty() const { return expected_ == 0 && waiting_.empty(); }
  bool has_much_waiting() const { return is_large(waiting_rows_); }
  // Whether `batch` is better encoded now than kept in memory for the merge.
  bool encodes_early(const RowBatch& batch) const;

  // Takes the waiting batches, to merge them. If the merge is interrupted, `put_back` returns them.
  std::vector<PendingBatch> take();
  void put_back(std::vector<PendingBatch> taken);

 private:
  // `request_flush` and `put_back` enter `kFlushing`. `take` leaves it once the last batch of the
  // flush has come.
  enum class Mode : std::uint8_t { kBuffering, kFlushing };
  // Lanes are `kStaggered` once one has begun after another had finished. More may follow, so the
  // band is then done only when all its lanes have finished, and not just the active ones.
  enum class Lanes : std::uint8_t { kTogether, kStaggered };

  bool is_due(std::int64_t expected, std::int64_t expected_in_flush,
              std::int64_t waiting_rows) const;
  bool is_within_grace(std::int64_t waiting_rows, Clock::time_point now) const;
  bool doubles(std::int64_t waiting_rows) const;
  bool is_large(std::int64_t rows) const;
  bool is_large() const { return is_large(history_.capacity); }
  std::uint64_t bytes_of(std::int64_t rows) const;

  Destination& destination_;
  BandHistory history_;
  GracePeriod grace_;
  Mode mode_ = Mode::kBuffering;
  Lanes lanes_ = Lanes::kTogether;
  std::int64_t active_lanes_ = 0;
  // The batches that are on their way, and how many of them a flush waits for.
  std::int64_t expected_ = 0;
  std::int64_t expected_in_flush_ = 0;
  std::vector<PendingBatch> waiting_;
  std::int64_t waiting_rows_ = 0;
  // When a lane first finished the band with rows that are still unmerged.
  std::optional<Clock::time_point> blocking_since_;
};

}  // namespace blazarr
