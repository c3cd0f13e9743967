// A writer's side of the protocol in node/progress_record.h, whose steps are cited below.
#pragma once

#include <atomic>
#include <set>
#include <thread>

#include "base/mutex.h"
#include "node/progress_record.h"
#include "stream/row_layout.h"

namespace blazarr {

// Thread-safe.
class Progress {
 public:
  // `found` is the record as it was before `array` was last refreshed.
  Progress(Array array, const RowLayout& layout, const std::optional<ProgressRecord>& found,
           const StreamOptions& options);

  // The lane's count in the record. At first, that is the row at which the lane starts.
  std::int64_t committed(std::int64_t lane) const;

  // Step 1. A lane takes no row until it has begun.
  bool has_begun(std::int64_t lane) const;
  void begin(std::span<const std::int64_t> lanes);

  // Step 2. Throws if the array has been shrunk or replaced since `begin`.
  void check_epoch();
  // Notes a key that has been committed, so that `save` syncs it. Call it before adding its rows.
  void add_key(std::string_view key, bool is_synced);
  // Notes rows that are in the store. They may come in any order.
  void add(std::int64_t lane, RowRange rows);
  // Steps 3 to 6.
  void save();
  // The span of the rows that are stored but not yet counted, over all lanes.
  RowRange unsaved() const;

 private:
  struct Lane {
    std::int64_t committed = 0;
    std::int64_t stored = 0;
    // Whether the record counts rows of an earlier run that this lane will write again.
    bool has_old_count = false;
    // The runs of stored rows that follow a gap, as a map from first row to end.
    std::map<std::int64_t, std::int64_t> beyond_gap = {};
  };
  // Pairs of a lane and its count.
  using Counts = std::vector<std::pair<std::int64_t, std::int64_t>>;

  void sync();
  void grow();
  void record(const Counts& counts);
  void check_not_shrunk(const Counts& counts);
  [[noreturn]] void throw_stale();

  Array array_;
  const RowLayout& layout_;
  std::optional<bool> durable_;

  mutable Mutex mutex_;
  std::vector<Lane> lanes_ GUARDED_BY(mutex_);
  std::int64_t needed_length_ GUARDED_BY(mutex_) = 0;
  std::set<std::string> unsynced_keys_ GUARDED_BY(mutex_);
  std::set<std::string> unsynced_folders_ GUARDED_BY(mutex_);

  // The thread that is in `begin` or `save`. Only it changes the next two members.
  std::atomic<std::thread::id> saver_;
  // It is fixed once `recorded_` is set, and any thread may then read it.
  std::optional<std::string> epoch_;
  // The length that the array is known to have, or `kUnbounded` if it is not to grow.
  std::int64_t length_;

  std::atomic<bool> recorded_ = false;
  std::atomic<bool> is_stale_ = false;
};

}  // namespace blazarr
