// Translates an array's codecs to the options of a new array in either format.
#pragma once

#include "blazarr/group.h"
#include "engine/stored_array.h"

namespace blazarr {

// Sets the type and the codecs of `target` to the source's, as near as `zarr_format` allows.
// Returns whether a chunk then has the same bytes in both.
bool translate_encoding(const StoredArray& source, int zarr_format, ArrayOptions& target);

// Whether encoding may change a value, as a filter that rounds does.
bool may_change_values(const StoredArray& array);

// The codecs of a chunk. If sharding is the array's only codec, they are the ones inside it.
std::vector<CodecSpec> chunk_codecs(const ArrayMetadata& metadata);

}  // namespace blazarr
