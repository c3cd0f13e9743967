// Merges the byte ranges of nearby chunks in a shard, so that one request fetches several.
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

// Chunks that one thread takes, and the range that holds them all. Absent chunks have no range.
struct MergedRange {
  std::span<const WantedChunk> chunks;
  std::optional<ByteRange> range;
};

struct MergeLimits {
  std::size_t chunks = SIZE_MAX;
  std::uint64_t bytes = UINT64_MAX;
  // The most unwanted bytes between one chunk and the next.
  std::uint64_t gap = 0;
};

// Sorts `wanted` by offset, with the absent chunks last, and merges neighbours within the limits.
std::vector<MergedRange> merge_ranges(std::span<WantedChunk> wanted, const MergeLimits& limits);

}  // namespace blazarr
