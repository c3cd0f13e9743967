#include "format/chunk_grid.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "blazarr/errors.h"

namespace blazarr {

AxisGrid::AxisGrid(std::span<const Run> runs)
    : min_edge_(std::ranges::min(runs, {}, &Run::edge).edge),
      max_edge_(std::ranges::max(runs, {}, &Run::edge).edge) {
  std::int64_t chunk = 0;
  std::int64_t index = 0;
  for (const Run& run : runs) {
    runs_.push_back({.first_chunk = chunk, .first_index = index, .edge = run.edge});
    const auto length = checked_multiply(run.edge, run.count);
    const auto end = length ? checked_add(index, *length) : std::nullopt;
    if (!end) throw MetadataError("chunk_grid: the chunks' total length overflows");
    chunk += run.count;
    index = *end;
  }
}

bool AxisGrid::is_divisible_by(std::int64_t divisor) const {
  return max_edge_ % divisor == 0 &&
         std::ranges::all_of(runs_, [&](const PlacedRun& run) { return run.edge % divisor == 0; });
}

const AxisGrid::PlacedRun& AxisGrid::run_of(std::int64_t chunk) const {
  return *std::prev(std::ranges::upper_bound(runs_, chunk, {}, &PlacedRun::first_chunk));
}

std::int64_t AxisGrid::irregular_chunk_of(std::int64_t index) const {
  const PlacedRun& run =
      *std::prev(std::ranges::upper_bound(runs_, index, {}, &PlacedRun::first_index));
  return run.first_chunk + (index - run.first_index) / run.edge;
}

std::int64_t AxisGrid::irregular_start(std::int64_t chunk) const {
  const PlacedRun& run = run_of(chunk);
  return run.first_index + (chunk - run.first_chunk) * run.edge;
}

ChunkGrid regular_grid(std::span<const std::int64_t> chunk_shape) {
  return {chunk_shape.begin(), chunk_shape.end()};
}

bool is_regular(const ChunkGrid& grid) { return std::ranges::all_of(grid, &AxisGrid::is_regular); }

std::vector<std::int64_t> max_edges(const ChunkGrid& grid) {
  std::vector<std::int64_t> edges(grid.size());
  std::ranges::transform(grid, edges.begin(), &AxisGrid::max_edge);
  return edges;
}

}  // namespace blazarr
