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

// `packing` has the CF attributes. `fill`, an element of `dtype`, takes the place of `_FillValue`.
// Throws `MetadataError` or `UnsupportedError`, which name the attribute.
std::vector<Cast> cf_casts(const DataType& dtype, const Json& packing,
                           const std::optional<std::string>& fill, const Json& masked);

}  // namespace blazarr
