// Finds an array's cached chunks by number, so that points can be looked up without sorting them.
#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "blazarr/array.h"
#include "engine/cache/chunk_cache.h"
#include "engine/stored_array.h"

namespace blazarr {

// Chunks are numbered in the grid's C order, and pinned when they are first asked for. Thread-safe.
class ChunkTable {
 public:
  // Whether the array has a cache and a regular grid that is not too large for that many points.
  static bool suits(const StoredArray& array, std::int64_t point_count);

  explicit ChunkTable(const StoredArray& array);

  // The decoded chunk, `absent()` if the store has none, or null if it is not in the cache.
  const std::byte* find(std::int64_t number) {
    const std::byte* chunk = chunks_[number].load(std::memory_order_acquire);
    return chunk != nullptr ? chunk : pin(number);
  }
  // The marker of an absent chunk, which points to the fill value.
  const std::byte* absent() const { return absent_; }

  // Whether any chunk that was asked for was not in the cache.
  bool has_missed() const { return missed_.load(std::memory_order_relaxed); }
  // Counts a use of each chunk that was found. Returns false instead if the read path must take
  // over: to load a chunk, to get one version of a shard, or to name an absent chunk in an error.
  [[nodiscard]] bool finish(Missing missing);

 private:
  bool mixes_versions() const;
  const std::byte* pin(std::int64_t number);

  const StoredArray& array_;
  const std::byte* absent_;
  Cache::State::Session session_;
  std::vector<std::atomic<const std::byte*>> chunks_;
  std::atomic<bool> missed_ = false;
  // A `LeafLock` on each list guards it. There are many, so that threads seldom contend.
  std::array<std::vector<Cache::State::Pin>, 32> pins_;
};

}  // namespace blazarr
