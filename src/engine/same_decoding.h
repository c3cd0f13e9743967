#pragma once

#include "engine/stored_array.h"

namespace blazarr {

// Whether each of the two arrays reads the other's chunks rightly, where both have them. Their
// documents may be worded differently, as a group's summary often is.
bool decodes_alike(const StoredArray& array, const ArrayMetadata& other);

}  // namespace blazarr
