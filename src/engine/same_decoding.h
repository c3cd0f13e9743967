// Compares two arrays by how their chunks decode.
#pragma once

#include "engine/stored_array.h"

namespace blazarr {

// Whether each of the two arrays decodes the other's chunks correctly, where both have them. Their
// documents may be worded differently, as consolidated metadata often is.
bool same_decoding(const StoredArray& array, const ArrayMetadata& other);

}  // namespace blazarr
