#include "stream/progress.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

#include "node/array_state.h"
#include "node/resize.h"
#include "runtime/durability.h"
#include "store/key.h"
#include "store/local/file.h"
#include "store/local/local_store.h"
#include "store/local/sync.h"

namespace blazarr {
namespace {

// A lock whose wait can be interrupted, and which a signal handler cannot deadlock on.
class SaveLock {
 public:
  explicit SaveLock(std::atomic<std::thread::id>& holder) : holder_(holder) {
    for (Backoff backoff;; backoff.wait()) {
      std::thread::id other;
      if (holder_.compare_exchange_strong(other, std::this_thread::get_id())) return;
      if (other == std::this_thread::get_id()) {
        throw ArgumentError("the writer is already at work on this thread");
      }
    }
  }
  SaveLock(const SaveLock&) = delete;
  SaveLock& operator=(const SaveLock&) = delete;
  ~SaveLock() { holder_ = std::thread::id(); }

 private:
  std::atomic<std::thread::id>& holder_;
};

}  // namespace

Progress::Progress(Array array, const RowLayout& layout, const std::optional<ProgressRecord>& found,
                   const StreamOptions& options)
    : array_(std::move(array)),
      layout_(layout),
      durable_(options.durable),
      lanes_(layout.lane_count()),
      length_(options.grow ? layout.array().metadata().shape[layout.axis()]
                           : RowLayout::kUnbounded) {
  if (!found) return;
  if (found->axis != layout.axis()) {
    if (!options.resume) return;
    throw ArgumentError(fmt::format("cannot resume along axis {} a run that went along axis {}",
                                    layout.axis(), found->axis));
  }
  if (options.resume) epoch_ = found->epoch;
  const std::vector<std::int64_t> counts = found->counts_within(layout.array().metadata().shape);
  for (const auto& [position, claimed] : found->rows) {
    const std::optional<std::int64_t> lane = lane_number(position, layout.lane_shape());
    if (!lane) continue;
    const std::int64_t start = options.resume ? counts[*lane] : 0;
    lanes_[*lane] = {.committed = start, .stored = start, .has_old_count = claimed > start};
  }
}

std::int64_t Progress::committed(std::int64_t lane) const {
  const MutexLock lock(mutex_);
  return lanes_[lane].committed;
}

bool Progress::has_begun(std::int64_t lane) const {
  const MutexLock lock(mutex_);
  return recorded_ && !lanes_[lane].has_old_count;
}

void Progress::begin(std::span<const std::int64_t> lanes) {
  const SaveLock saving(saver_);
  Counts counts;
  {
    const MutexLock lock(mutex_);
    for (const std::int64_t lane : lanes) {
      if (lanes_[lane].has_old_count) counts.emplace_back(lane, lanes_[lane].committed);
    }
  }
  record(counts);
  // A power cut must not bring the old counts back over the rows of this run.
  if (!counts.empty()) layout_.array().store().sync_folder(layout_.array().path());
}

void Progress::check_epoch() {
  if (is_stale_ || !has_epoch(layout_.array(), epoch_.value_or(""))) throw_stale();
}

void Progress::add_key(std::string_view key, bool is_synced) {
  if (!local_context(layout_.array().store())) return;
  const MutexLock lock(mutex_);
  if (!is_synced) unsynced_keys_.emplace(key);
  for (std::string_view folder = key; folder.size() > layout_.array().path().size();) {
    folder = parent_of(folder);
    if (!unsynced_folders_.emplace(folder).second) break;
  }
}

void Progress::add(std::int64_t lane, RowRange rows) {
  const MutexLock lock(mutex_);
  needed_length_ = std::max(needed_length_, rows.end);
  auto& beyond_gap = lanes_[lane].beyond_gap;
  if (const auto after = beyond_gap.extract(rows.end)) rows.end = after.mapped();
  if (rows.first == lanes_[lane].stored) {
    lanes_[lane].stored = rows.end;
    return;
  }
  const auto next = beyond_gap.lower_bound(rows.first);
  if (next != beyond_gap.begin() && std::prev(next)->second == rows.first) {
    std::prev(next)->second = rows.end;
  } else {
    beyond_gap.emplace(rows.first, rows.end);
  }
}

void Progress::save() {
  const SaveLock saving(saver_);
  Counts counts;
  {
    const MutexLock lock(mutex_);
    for (std::int64_t lane = 0; lane < std::ssize(lanes_); ++lane) {
      const Lane& known = lanes_[lane];
      if (known.stored > known.committed) counts.emplace_back(lane, known.stored);
    }
  }
  sync();
  grow();
  if (!counts.empty()) record(counts);
}

RowRange Progress::unsaved() const {
  const MutexLock lock(mutex_);
  RowRange rows = {.first = needed_length_, .end = needed_length_};
  for (const Lane& lane : lanes_) {
    if (lane.stored > lane.committed) rows.first = std::min(rows.first, lane.committed);
  }
  return rows;
}

void Progress::sync() {
  std::set<std::string> keys;
  std::set<std::string> folders;
  {
    const MutexLock lock(mutex_);
    keys.swap(unsynced_keys_);
    folders.swap(unsynced_folders_);
  }
  try {
    sync_files(layout_.array().store(), std::vector(keys.begin(), keys.end()),
               std::vector(folders.begin(), folders.end()));
  } catch (...) {
    const MutexLock lock(mutex_);
    unsynced_keys_.merge(keys);
    unsynced_folders_.merge(folders);
    throw;
  }
}

// The array grows only to rows that are stored, so there is never a surplus to take back.
void Progress::grow() {
  std::int64_t needed = 0;
  {
    const MutexLock lock(mutex_);
    needed = needed_length_;
  }
  if (needed <= length_) return;
  check_epoch();
  const DurabilityScope durability(durable_);
  grow_to(array_, layout_.axis(), needed);
  length_ = needed;
}

void Progress::record(const Counts& counts) {
  const DurabilityScope durability(durable_);
  layout_.array().freshness().check();
  check_not_shrunk(counts);
  std::string epoch;
  edit_progress(layout_.array(), [&](std::optional<ProgressRecord>& record) {
    if (epoch_ && (!record || record->epoch != epoch_)) throw_stale();
    if (!record || record->axis != layout_.axis()) record = ProgressRecord::start(layout_.axis());
    epoch = record->epoch;
    for (const auto& [lane, rows] : counts) {
      record->rows[lane_position(lane, layout_.lane_shape())] = rows;
    }
  });
  if (!recorded_) epoch_ = std::move(epoch);
  recorded_ = true;
  const MutexLock lock(mutex_);
  for (const auto& [lane, rows] : counts) {
    lanes_[lane].committed = rows;
    lanes_[lane].has_old_count = false;
  }
}

// Other libraries shrink an array and leave its record as it is.
void Progress::check_not_shrunk(const Counts& counts) {
  Shape needed = layout_.array().metadata().shape;
  std::int64_t& length = needed[layout_.axis()];
  for (const auto& [lane, rows] : counts) length = std::max(length, rows);
  state_of(array_).reload();
  if (!std::ranges::equal(array_.shape(), needed, std::greater_equal())) throw_stale();
}

void Progress::throw_stale() {
  is_stale_ = true;
  throw StoreError(ESTALE, "the array was shrunk or replaced while rows were streamed into it",
                   layout_.array().store().name(), layout_.array().path());
}

}  // namespace blazarr
