// The attributes by which the CF conventions pack and mask values, as xarray stores them in Zarr.
#pragma once

#include <array>
#include <string_view>

#include "blazarr/json.h"

namespace blazarr::cf {

inline constexpr std::string_view kScale = "scale_factor";
inline constexpr std::string_view kOffset = "add_offset";
inline constexpr std::string_view kFillValue = "_FillValue";
inline constexpr std::string_view kMissingValue = "missing_value";
inline constexpr std::string_view kUnsigned = "_Unsigned";
inline constexpr std::array kAll = {kScale, kOffset, kFillValue, kMissingValue, kUnsigned};

// An object with only those attributes.
Json packing_in(const Json& attributes);

// In format 3, xarray spells a float's `_FillValue` as the base64 of a double. The second gives
// back anything else as it is.
Json pack_double(const Json& number);
Json unpack_double(const Json& text);

}  // namespace blazarr::cf
