// Turns CF attributes into casts that give what xarray's `mask_and_scale=True` gives, bit for bit.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "blazarr/convert.h"
#include "blazarr/data_type.h"

namespace blazarr {

struct Cast {
  DataType dtype;
  ConvertOptions options = {};
};

// xarray lets some float markers match nothing, such as -3.4028235e38, which is just out of
// float32's range. With `kRounded`, each matches the stored value nearest to it.
enum class Markers : std::uint8_t { kAsXarray, kRounded };

// `packing` has the CF attributes. `fill`, an element of `dtype`, takes the place of `_FillValue`.
// Throws `MetadataError` or `UnsupportedError`, which name the attribute.
std::vector<Cast> cf_casts(const DataType& dtype, const Json& packing,
                           const std::optional<std::string>& fill, const Json& masked,
                           Markers markers);

// The type that `_Unsigned` says the stored bits have.
DataType with_cf_sign(const DataType& dtype, const Json& attributes);

}  // namespace blazarr
