// Erases what an array loses when it shrinks. Time and memory depend on
// how many objects are stored, not on the size of the grid.
#pragma once

#include "engine/stored_array.h"

namespace blazarr {

// Erases what lies outside `shape`, also within chunks and shards that cross its edge.
void erase_outside(const StoredArray& array, const Shape& shape);

}  // namespace blazarr
