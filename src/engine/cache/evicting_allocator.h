// A cache's memory, and which chunks give theirs up.
//
// A chunk enters on probation, and is protected once it is used again; eviction takes from
// probation first. A chunk that comes back soon after its eviction is protected at once, so a new
// working set displaces an old one.
//
// A use is only noted in its chunk. The queues catch up with it when room is next needed.
#pragma once

#include <deque>
#include <optional>
#include <unordered_set>
#include <vector>

#include "engine/cache/cached_chunk.h"
#include "runtime/arena.h"

namespace blazarr {

// Not thread-safe, though other threads may pin and use its chunks meanwhile.
class CacheRoom {
 public:
  using Chunks = std::vector<std::shared_ptr<CachedChunk>>;

  explicit CacheRoom(std::uint64_t capacity);

  std::uint64_t bytes() const { return arena_.used(); }

  // Gives `chunk` a block of that size. False if there is no room. What made way for it is added to
  // `evicted`. The scan with the number `scan` evicts only what lay idle through earlier ones.
  bool admit(const std::shared_ptr<CachedChunk>& chunk, std::size_t size,
             std::optional<std::uint64_t> scan, Chunks& evicted);
  // For an admitted chunk that has no holders left.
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
  Queue probation_;
  Queue protected_;
  std::uint64_t protected_bytes_ = 0;
  // The hashes and sizes of what was evicted last, a cache's worth.
  std::deque<std::pair<std::size_t, std::size_t>> evicted_;
  std::unordered_multiset<std::size_t> evicted_hashes_;
  std::uint64_t evicted_bytes_ = 0;
};

}  // namespace blazarr
