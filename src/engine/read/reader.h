// The two ways to run a read, and the steps that they share. `IoScheduler::fetches_ahead` chooses
// between them.
#pragma once

#include "engine/read/chunk_source.h"
#include "engine/read/merge_ranges.h"
#include "engine/read/shard_index_cache.h"
#include "runtime/parallel.h"

namespace blazarr {

class Reader {
 public:
  Reader(const StoredArray& array, const Plan& plan, const ChunkSink& sink,
         const ChunkSource& source);

 protected:
  struct Shard {
    const Plan::Object& object;
    const std::string& key;
    // Null if the shard is absent.
    const OpenShard* open;
    std::uint64_t version;

    PieceAddress address(std::int64_t piece) const { return {object, piece, key, version}; }
  };

  // Fixes the version of the shard that all of its chunks will come from.
  Shard begin_shard(const Plan::Object& object, const std::string& key,
                    const OpenShard* open) const;

  // The options for a loop on the CPU pool whose items are that many chunks, or the plan's objects.
  ParallelOptions chunk_loop(std::int64_t chunks_per_item) const;
  ParallelOptions object_loop() const;

  // Serves the pieces that the cache has in the shard's version. Returns those that are left.
  std::vector<WantedChunk> serve_cached(const Shard& shard) const;
  void serve_absent_object(const PieceAddress& address) const;

  static void locate(const Shard& shard, std::span<WantedChunk> wanted);
  // `bytes` start at `offset` in the shard, and hold all of `chunks` that are not absent.
  void serve_fetched(const Shard& shard, std::span<const WantedChunk> chunks, ByteSpan bytes,
                     std::uint64_t offset) const;

  const StoredArray& array_;
  const Plan& plan_;
  const ChunkSink& sink_;
  const ChunkSource& source_;
  // The memory that each thread needs to decode a chunk.
  const std::uint64_t scratch_bytes_;
};

// Each worker fetches what it is about to decode, and no more of it than the codecs ask for.
void read_on_demand(const StoredArray& array, const Plan& plan, const ChunkSink& sink,
                    const ChunkSource& source);

// I/O threads fetch chunks into memory, many at once, and take turns to decode them.
void read_fetching_ahead(const StoredArray& array, const Plan& plan, const ChunkSink& sink,
                         const ChunkSource& source);

}  // namespace blazarr
