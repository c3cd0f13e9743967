// Lists and erases the chunks or shards that an array has in its store. Time and memory depend on
// how many are stored, not on the size of the grid.
#pragma once

#include "base/function_ref.h"
#include "engine/stored_array.h"

namespace blazarr {

// Calls `visit` with the grid position of every stored object, also those outside the shape.
void for_each_stored_object(const StoredArray& array, FunctionRef<void(DimsView)> visit);

// Erases what lies outside `shape`, also within chunks and shards that cross its edge.
void erase_outside(const StoredArray& array, const Shape& shape);

}  // namespace blazarr
