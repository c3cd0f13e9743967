#include "engine/read/merge_ranges.h"

#include <algorithm>

namespace blazarr {
namespace {

bool try_to_add(ChunkBatch& batch, const WantedChunk& next, const BatchLimits& limits) {
  std::optional<ByteRange>& range = batch.range;
  if (batch.chunks.size() >= limits.chunks || range.has_value() != next.range.has_value()) {
    return false;
  }
  if (range && next.range) {
    const std::uint64_t size = std::max(range->end(), next.range->end()) - range->offset;
    if (size > limits.bytes || next.range->offset > range->end() + limits.gap) return false;
    range->size = size;
  }
  batch.chunks = {batch.chunks.data(), batch.chunks.size() + 1};
  return true;
}

}  // namespace

std::vector<ChunkBatch> merge_into_batches(std::span<WantedChunk> wanted,
                                           const BatchLimits& limits) {
  std::ranges::sort(wanted, {}, [](const WantedChunk& chunk) {
    return chunk.range ? chunk.range->offset : UINT64_MAX;
  });
  std::vector<ChunkBatch> batches;
  for (const WantedChunk& chunk : wanted) {
    if (batches.empty() || !try_to_add(batches.back(), chunk, limits)) {
      batches.push_back({.chunks = {&chunk, 1}, .range = chunk.range});
    }
  }
  return batches;
}

}  // namespace blazarr
