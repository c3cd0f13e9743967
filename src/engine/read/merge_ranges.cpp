#include "engine/read/merge_ranges.h"

#include <algorithm>

namespace blazarr {
namespace {

bool try_to_add(MergedRange& merged, const WantedChunk& next, const MergeLimits& limits) {
  std::optional<ByteRange>& range = merged.range;
  if (merged.chunks.size() >= limits.chunks || range.has_value() != next.range.has_value()) {
    return false;
  }
  if (range && next.range) {
    const std::uint64_t size = std::max(range->end(), next.range->end()) - range->offset;
    if (size > limits.bytes || next.range->offset > range->end() + limits.gap) return false;
    range->size = size;
  }
  merged.chunks = {merged.chunks.data(), merged.chunks.size() + 1};
  return true;
}

}  // namespace

std::vector<MergedRange> merge_ranges(std::span<WantedChunk> wanted, const MergeLimits& limits) {
  std::ranges::sort(wanted, {}, [](const WantedChunk& chunk) {
    return chunk.range ? chunk.range->offset : UINT64_MAX;
  });
  std::vector<MergedRange> ranges;
  for (const WantedChunk& chunk : wanted) {
    if (ranges.empty() || !try_to_add(ranges.back(), chunk, limits)) {
      ranges.push_back({.chunks = {&chunk, 1}, .range = chunk.range});
    }
  }
  return ranges;
}

}  // namespace blazarr
