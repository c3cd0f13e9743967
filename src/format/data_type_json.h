// Data types as metadata spells them.
#pragma once

#include <string>

#include "blazarr/data_type.h"
#include "blazarr/json.h"

namespace blazarr {

// Parses a v3 `data_type`, in native byte order, or a v2 `dtype`. It does not take `|O`, whose
// meaning lies in the filters. Throws `MetadataError`, `UnsupportedError` or `LimitError`.
DataType data_type_from_json(const Json& json, int zarr_format);

// Throws `UnsupportedError` for a type that the format cannot spell.
Json data_type_to_json(const DataType& dtype, int zarr_format);

// NumPy's type string, such as "<f4", "|S8" or ">M8[10ms]". A narrow float that NumPy lacks gives
// its name, and a type of variable size gives "|O". The type must not be a struct.
std::string numpy_type_string(const DataType& dtype);

}  // namespace blazarr
