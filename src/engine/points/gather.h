// The fast path for reading points whose chunks are all cached.
#pragma once

#include "blazarr/array.h"
#include "engine/stored_array.h"
#include "plan/resolve_selection.h"

namespace blazarr {

// Reads points in the order given, with no plan and no sort. Returns false if the selection is
// anything but single points, or one of their chunks is not cached. The caller then reads all of it
// through the read path.
bool gather_cached(const StoredArray& array, const ResolvedSelection& selection, std::byte* out,
                   DimsView strides, Missing missing);

}  // namespace blazarr
