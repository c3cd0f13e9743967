#pragma once

#include "blazarr/array.h"
#include "engine/stored_array.h"
#include "plan/resolve.h"

namespace blazarr {

// Reads points in the order given, with no plan and no sort. False if the selection is anything but
// single points, or any of their chunks is not cached: the read path then does it all.
bool gather_cached(const StoredArray& array, const ResolvedSelection& selection, std::byte* out,
                   DimsView strides, Missing missing);

}  // namespace blazarr
