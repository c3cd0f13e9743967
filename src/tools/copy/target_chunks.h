// Chooses the chunks and shards of an array's copy.
#pragma once

#include "blazarr/copy.h"
#include "engine/stored_array.h"
#include "tools/copy/xarray_metadata.h"

namespace blazarr {

struct Axes {
  std::size_t rank = 0;
  DimensionNames names;
};

// Throws `ArgumentError` if `edges` are malformed, or fit none of the arrays.
void check_edges(const Edges& edges, std::string_view option, std::span<const Axes> arrays);

// Sets the chunks, shards or grid of `target`. `document` is the source's.
void choose_grid(const StoredArray& source, const Json& document, const Axes& axes,
                 const CopyOptions& options, int zarr_format, ArrayOptions& target);

}  // namespace blazarr
