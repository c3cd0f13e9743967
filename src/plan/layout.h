#pragma once

#include <vector>

#include "blazarr/common.h"
#include "format/chunk_grid.h"

namespace blazarr {

// All that the planner knows of an array.
struct Layout {
  Shape shape;
  // What is decoded at once.
  ChunkGrid chunks;
  // What is stored under one key: whole chunks. The same as `chunks` without sharding.
  ChunkGrid objects;
  // The axes of a decoded chunk, from the slowest in memory to the fastest.
  std::vector<std::size_t> axis_order;
  std::size_t item_size = 0;
  // In bytes, within a decoded chunk of the largest shape.
  Shape strides;
};

}  // namespace blazarr
