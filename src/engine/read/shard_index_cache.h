// Shards that were read lately stay open, with their index. Each use must check that the store
// still has that version, so a read sees everything that was committed before it began.
#pragma once

#include <memory>
#include <string>

#include "engine/stored_array.h"

namespace blazarr {

struct OpenShard {
  // Null in one that is kept, if only its index may be.
  std::shared_ptr<const Snapshot> snapshot;
  std::shared_ptr<const ShardIndex> index;
  std::uint64_t version = 0;
};

// Throws `CorruptChunkError` and `VersionGone`.
ShardIndex read_shard_index(const ShardFormat& format, const Snapshot& shard);

// Null if none is kept. It may be stale.
std::shared_ptr<const OpenShard> kept_shard(const StoredArray& array, const std::string& key);

// Opens it anew, and keeps it. Null if the shard is absent. Throws `CorruptChunkError` and
// `VersionGone`.
std::shared_ptr<const OpenShard> open_shard(const StoredArray& array, DimsView object,
                                            const std::string& key);

// Closes what is kept of one shard, whose version is gone.
void forget_shard(const StoredArray& array, const std::string& key);
void forget_shards(const StoredArray& array);

}  // namespace blazarr
