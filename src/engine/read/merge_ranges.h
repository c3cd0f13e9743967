// Which chunks of a shard are fetched with one request.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "blazarr/common.h"

namespace blazarr {

struct WantedChunk {
  // Nothing for an absent chunk.
  std::optional<ByteRange> range;
  std::int64_t piece = 0;
};

// Chunks that one thread takes, and the one range that holds them. Nothing if they are absent.
struct ChunkBatch {
  std::span<const WantedChunk> chunks;
  std::optional<ByteRange> range;
};

struct BatchLimits {
  std::size_t chunks = SIZE_MAX;
  std::uint64_t bytes = UINT64_MAX;
  // Between one chunk and the next.
  std::uint64_t gap = 0;
};

// Sorts `wanted` by place in the shard, with the absent chunks last, and cuts it into batches.
std::vector<ChunkBatch> merge_into_batches(std::span<WantedChunk> wanted,
                                           const BatchLimits& limits);

}  // namespace blazarr
