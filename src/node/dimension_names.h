// The names by which an array's axes are selected.
#pragma once

#include "blazarr/array.h"

namespace blazarr {

using DimensionNames = std::vector<std::optional<std::string>>;

// The attribute in which xarray keeps the names in v2.
inline constexpr std::string_view kXarrayDimensions = "_ARRAY_DIMENSIONS";

// Returns an entry for each axis, from the array's metadata or else from xarray's attribute.
DimensionNames names_of_axes(const Array& array);

Json dimension_names_to_json(const DimensionNames& names);

}  // namespace blazarr
