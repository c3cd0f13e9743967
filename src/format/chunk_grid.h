// How an array is cut into chunks.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace blazarr {

// The chunks along one axis. A chunk's edge is its length on that axis. Past the last run, chunks
// repeat the last edge, so every index has a chunk.
class AxisGrid {
 public:
  // `count` consecutive chunks of length `edge`. Both numbers are positive.
  struct Run {
    std::int64_t edge;
    std::int64_t count;

    bool operator==(const Run&) const = default;
  };

  explicit AxisGrid(std::int64_t edge) : min_edge_(edge), max_edge_(edge) {}
  // Needs at least one run. Throws `MetadataError` if their total length overflows.
  explicit AxisGrid(std::span<const Run> runs);

  bool is_regular() const { return min_edge_ == max_edge_; }
  std::int64_t min_edge() const { return min_edge_; }
  std::int64_t max_edge() const { return max_edge_; }

  std::int64_t chunk_of(std::int64_t index) const {
    return is_regular() ? index / max_edge_ : irregular_chunk_of(index);
  }
  std::int64_t start(std::int64_t chunk) const {
    return is_regular() ? chunk * max_edge_ : irregular_start(chunk);
  }
  std::int64_t edge(std::int64_t chunk) const {
    return is_regular() ? max_edge_ : run_of(chunk).edge;
  }
  // How many chunks an axis of that length has.
  std::int64_t count(std::int64_t length) const {
    return length == 0 ? 0 : chunk_of(length - 1) + 1;
  }
  // Whether `divisor` divides every edge.
  bool is_divisible_by(std::int64_t divisor) const;

 private:
  struct PlacedRun {
    std::int64_t first_chunk;
    std::int64_t first_index;
    std::int64_t edge;
  };

  const PlacedRun& run_of(std::int64_t chunk) const;
  std::int64_t irregular_chunk_of(std::int64_t index) const;
  std::int64_t irregular_start(std::int64_t chunk) const;

  std::int64_t min_edge_;
  std::int64_t max_edge_;
  std::vector<PlacedRun> runs_;
};

using ChunkGrid = std::vector<AxisGrid>;

ChunkGrid regular_grid(std::span<const std::int64_t> chunk_shape);
bool is_regular(const ChunkGrid& grid);
// The smallest shape that holds any chunk of the grid. For a regular grid, this is the chunk shape.
std::vector<std::int64_t> max_edges(const ChunkGrid& grid);

}  // namespace blazarr
