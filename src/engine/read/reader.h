// The steps of a read that are the same for every store. Which thread takes each step is not: see
// `read_local` and `read_remote`.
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
    // Null if it is absent.
    const OpenShard* open;
    std::uint64_t version;

    PieceAddress address(std::int64_t piece) const { return {object, piece, key, version}; }
  };

  // The version of a shard that all of its chunks are now to come from.
  Shard begin_shard(const Plan::Object& object, const std::string& key,
                    const OpenShard* open) const;

  // For a loop on the CPU pool, each of whose items is that many chunks.
  ParallelOptions sharing(std::int64_t chunks_per_item) const;
  ParallelOptions sharing_objects() const;

  // Serves the pieces that the cache has in the shard's version. Returns those that are left.
  std::vector<WantedChunk> serve_cached(const Shard& shard) const;
  void serve_absent_object(const PieceAddress& address) const;

  static void locate(const Shard& shard, std::span<WantedChunk> wanted);
  // `bytes` hold those of the chunks that are present, and start at `offset` of the shard.
  void serve_fetched(const Shard& shard, std::span<const WantedChunk> chunks, ByteSpan bytes,
                     std::uint64_t offset) const;

  // NOLINTBEGIN(*-non-private-member-variables-in-classes): constants that both readers use
  const StoredArray& array_;
  const Plan& plan_;
  const ChunkSink& sink_;
  const ChunkSource& source_;
  // What each thread needs to decode a chunk.
  const std::uint64_t scratch_bytes_;
  // NOLINTEND(*-non-private-member-variables-in-classes)
};

// Each worker fetches what it is about to decode, and no more of it than the codecs ask for.
void read_local(const StoredArray& array, const Plan& plan, const ChunkSink& sink,
                const ChunkSource& source);

// Waiters fetch chunks into memory, many at once, and take turns to decode them.
void read_remote(const StoredArray& array, const Plan& plan, const ChunkSink& sink,
                 const ChunkSource& source);

}  // namespace blazarr
