// All that the planner knows of an array.
#pragma once

#include <vector>

#include "blazarr/common.h"
#include "format/chunk_grid.h"

namespace blazarr {

struct Layout {
  Shape shape;
  // A chunk is what is decoded at once.
  ChunkGrid chunks;
  // An object is what one key stores: a shard of whole chunks or, without sharding, one chunk.
  ChunkGrid objects;
  // The axes of a decoded chunk, from the slowest in memory to the fastest.
  std::vector<std::size_t> axis_order;
  std::size_t item_size = 0;
  // The strides, in bytes, of a decoded chunk of the largest shape.
  Shape strides;
};

}  // namespace blazarr
