// One chunk of a cache. A hit changes nothing but the chunk itself.
#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <string>

#include "blazarr/common.h"

namespace blazarr {

struct CacheKey {
  // The identity of the array's folder, and the object's key within it.
  std::string object;
  std::int64_t slot = 0;
  // A chunk under the same object and slot but with another fingerprint is out of date.
  std::size_t fingerprint = 0;

  bool operator<(const CacheKey& other) const {
    const int order = object.compare(other.object);
    return order != 0 ? order < 0 : slot < other.slot;
  }
  std::size_t hash() const {
    return std::hash<std::string>()(object) + static_cast<std::size_t>(slot);
  }
};

// Counts the references to a chunk's memory: one from the cache's index, and one for each pin.
// Whoever drops the last reference frees the memory, and no new reference can be taken after that.
class ChunkRefCount {
 public:
  // False if the chunk has left the index.
  [[nodiscard]] bool pin() {
    for (int count = count_; (count & kIndex) != 0;) {
      if (count_.compare_exchange_weak(count, count + kPin)) return true;
    }
    return false;
  }

  // Each of these returns whether it dropped the last reference.
  [[nodiscard]] bool unpin() { return count_.fetch_sub(kPin) == kPin; }
  [[nodiscard]] bool unindex() { return count_.fetch_and(~kIndex) == kIndex; }
  [[nodiscard]] bool unindex_unless_pinned() {
    int count = kIndex;
    return count_.compare_exchange_strong(count, 0);
  }

  bool is_only_indexed() const { return count_ == kIndex; }

 private:
  static constexpr int kIndex = 1;
  static constexpr int kPin = 2;

  // A chunk starts with the pin of the thread that loads it.
  std::atomic<int> count_ = kIndex + kPin;
};

struct CachedChunk {
  using Clock = std::chrono::steady_clock;
  using Queue = std::multimap<Clock::time_point, std::shared_ptr<CachedChunk>>;

  CacheKey key;
  // The version of the shard that the chunk came from, or 0 for a plain chunk.
  std::uint64_t version = 0;
  // The `fork_generation` of the process that loads it.
  std::uint64_t loader = 0;
  // Whether the chunk has been given memory, and whether it has been decoded into that memory.
  bool is_admitted = false;
  std::atomic<bool> is_ready = false;
  // Empty for an absent chunk.
  MutableByteSpan block;
  ChunkRefCount refs;

  // The last use: its time, its offset in the chunk, and how many scans had begun by then.
  std::atomic<Clock::time_point> used_at;
  std::atomic<std::int64_t> used_from = -1;
  std::atomic<std::uint64_t> used_in_scan = 0;
  std::atomic<bool> deserves_protection = false;

  // The chunk's place in the `EvictingAllocator`, once it is admitted.
  std::size_t partition = 0;
  Queue* queue = nullptr;
  Queue::iterator place;
};

}  // namespace blazarr
