// The names by which an array's axes are selected.
#pragma once

#include "blazarr/array.h"

namespace blazarr {

using DimensionNames = std::vector<std::optional<std::string>>;

// One for each axis. An array with none of its own, as in v2, has those of xarray's attribute.
DimensionNames names_of_axes(const Array& array);

}  // namespace blazarr
