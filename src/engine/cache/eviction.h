// Allocates a cache's memory, and chooses the chunks to evict: a segmented LRU.
//
// A chunk enters on probation, and is protected once it is used again; eviction takes from
// probation first. A chunk that comes back soon after its eviction is protected at once, so a new
// working set displaces an old one.
//
// A use is noted only in its chunk. The queues are reordered when space is next needed.
#pragma once

#include <deque>
#include <optional>
#include <unordered_set>
#include <vector>

#include "engine/cache/cached_chunk.h"
#include "runtime/arena.h"

namespace blazarr {

// Not thread-safe, though other threads may pin and use its chunks meanwhile.
class EvictingAllocator {
 public:
  using Chunks = std::vector<std::shared_ptr<CachedChunk>>;

  explicit EvictingAllocator(std::uint64_t capacity);

  // Any thread may call these two.
  std::uint64_t bytes() const { return used_.load(std::memory_order_relaxed); }
  bool has_free(std::size_t size) const { return bytes() + size <= capacity_; }

  // Gives `chunk` a block of that size, and adds the chunks that it evicts to `evicted`. Returns
  // false if it cannot free enough. `scan` is the read's number if it is an `Admission::kScan`.
  bool admit(const std::shared_ptr<CachedChunk>& chunk, std::size_t size,
             std::optional<std::uint64_t> scan, Chunks& evicted);
  // Frees an admitted chunk that has no references left.
  void remove(CachedChunk& chunk);
  void release_if_unused() { arena_.release_if_unused(); }

 private:
  using Queue = CachedChunk::Queue;
  using Time = CachedChunk::Clock::time_point;

  void move(CachedChunk& chunk, Queue& to, Time time);
  void protect(CachedChunk& chunk, Time used, Time now);
  CachedChunk* least_recent(Queue& queue, Time now, bool unpinned);
  bool evict_one(std::optional<std::uint64_t> scan, Time now, Chunks& evicted);
  void remember_evicted(const CachedChunk& chunk);

  std::uint64_t capacity_;
  std::size_t max_chunks_;
  Arena arena_;
  std::atomic<std::uint64_t> used_ = 0;
  Queue probation_;
  Queue protected_;
  std::uint64_t protected_bytes_ = 0;
  // The key hashes and sizes of the latest evicted chunks, up to the cache's capacity.
  std::deque<std::pair<std::size_t, std::size_t>> evicted_;
  std::unordered_multiset<std::size_t> evicted_hashes_;
  std::uint64_t evicted_bytes_ = 0;
};

}  // namespace blazarr
