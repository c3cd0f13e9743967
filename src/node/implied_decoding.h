// Stored values that are packed or masked cannot be blended. Whatever blends them decodes first.
#pragma once

#include "blazarr/convert.h"
#include "format/array_metadata.h"

namespace blazarr {

// Returns nothing if the stored values are the ones that are meant.
std::optional<DecodeOptions> implied_decoding(const ArrayMetadata& metadata,
                                              const Json& attributes);

}  // namespace blazarr
