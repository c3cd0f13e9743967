// Keeps recently read shards open, with their decoded index. Each use must check that the store
// still has that version, so that a read sees everything that was committed before it began.
#pragma once

#include <memory>
#include <string>

#include "engine/stored_array.h"

namespace blazarr {

struct OpenShard {
  // Null in a cached shard whose snapshot may not be kept open.
  std::shared_ptr<const Snapshot> snapshot;
  std::shared_ptr<const ShardIndex> index;
  std::uint64_t version = 0;
};

// Throws `CorruptChunkError` and `VersionGone`.
ShardIndex read_shard_index(const ShardFormat& format, const Snapshot& shard);

// Returns null if the shard is not cached. The result may be stale.
std::shared_ptr<const OpenShard> cached_shard(const StoredArray& array, const std::string& key);

// Opens the shard's latest version and caches it. Returns null if the shard is absent. Throws
// `CorruptChunkError` and `VersionGone`.
std::shared_ptr<const OpenShard> open_shard(const StoredArray& array, DimsView object,
                                            const std::string& key);

// These drop one shard, or all of an array's, from the cache.
void forget_shard(const StoredArray& array, const std::string& key);
void forget_shards(const StoredArray& array);

}  // namespace blazarr
