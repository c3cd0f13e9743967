// Compares how two arrays store their chunks.
#pragma once

#include "format/array_metadata.h"

namespace blazarr {

// Whether each array would read the other's chunks correctly, as far as both shapes reach. This
// stays true across a resize, and may be false once an array has been replaced.
bool same_layout(const ArrayMetadata& a, const ArrayMetadata& b);

}  // namespace blazarr
