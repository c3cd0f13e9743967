// Data types as metadata spells them.
#pragma once

#include "blazarr/data_type.h"
#include "blazarr/json.h"

namespace blazarr {

// A v3 `data_type`, in native byte order, or a v2 `dtype` other than `|O`, whose meaning lies in
// the filters. Throws `MetadataError`, `UnsupportedError` or `LimitError`.
DataType data_type_from_json(const Json& json, int zarr_format);

// Throws `UnsupportedError` for a type that the format cannot spell.
Json data_type_to_json(const DataType& dtype, int zarr_format);

}  // namespace blazarr
