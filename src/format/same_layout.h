#pragma once

#include "format/array_metadata.h"

namespace blazarr {

// Whether each array reads the other's chunks rightly, as far as both reach. It holds across a
// resize, and may not once an array has been replaced.
bool stores_chunks_alike(const ArrayMetadata& a, const ArrayMetadata& b);

}  // namespace blazarr
