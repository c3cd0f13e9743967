// One writer's share of an array's progress record.
#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <thread>

#include "node/progress_record.h"
#include "stream/row_layout.h"

namespace blazarr {

// Thread-safe. Only the lanes that this writer has written are changed in the record.
class Progress {
 public:
  // `found` is the record as it was before `array` was last refreshed.
  Progress(Array array, const RowLayout& layout, const std::optional<ProgressRecord>& found,
           const StreamOptions& options);

  // The lane's rows that are in the record. At first, that is where the lane starts.
  std::int64_t committed(std::int64_t lane) const;

  // A lane takes no row until there is a record, whose loss would show, and which claims no rows of
  // an earlier run that this one would write again.
  bool has_begun(std::int64_t lane) const;
  void begin(std::span<const std::int64_t> lanes);

  // Throws if the array has been shrunk or replaced since then.
  void before_writing();
  // The key has been committed. It comes before the `add` of its rows.
  void add_key(std::string_view key, bool is_synced);
  // The rows are in the store. They may come in any order.
  void add(std::int64_t lane, RowRange rows);
  // Grows the array if it should, and then records what has been added. The rows reach the disk
  // first, so that after a power cut the record never counts one that is not there.
  void save();
  // From the first row that is stored and not committed to the last.
  RowRange unsaved() const;

 private:
  struct Lane {
    std::int64_t committed = 0;
    std::int64_t stored = 0;
    bool old_claim = false;
    // Stored rows that follow a gap: their ends, by their starts.
    std::map<std::int64_t, std::int64_t> beyond_gap = {};
  };
  using Counts = std::vector<std::pair<std::int64_t, std::int64_t>>;

  void sync();
  void grow();
  void record(const Counts& counts);
  void check_not_shrunk(const Counts& counts);
  [[noreturn]] void throw_lost();

  Array array_;
  const RowLayout& layout_;
  std::optional<bool> durable_;

  mutable std::mutex mutex_;
  std::vector<Lane> lanes_;
  std::int64_t needed_length_ = 0;
  std::set<std::string> unsynced_keys_;
  std::set<std::string> unsynced_folders_;

  // The thread that is changing the store, which alone changes the next two. The epoch is fixed
  // once there is a record.
  std::atomic<std::thread::id> saver_;
  std::optional<std::string> epoch_;
  // What the array is known to hold, or endless if it is not to grow.
  std::int64_t length_;

  std::atomic<bool> recorded_ = false;
  std::atomic<bool> lost_ = false;
};

}  // namespace blazarr
