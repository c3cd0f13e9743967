// The metadata of an array's copy.
#pragma once

#include "tools/copy/target_chunks.h"

namespace blazarr {

struct SourceArray {
  const StoredArray& array;
  const NodeDocuments& documents;
  // Given if xarray can read the array.
  std::optional<DimensionNames> dimensions;

  Axes axes() const;
};

struct Recipe {
  NodeDocuments documents;
  // Whether the chunks have the same shapes, and a stored one the same bytes.
  bool same_chunks = false;
  // Whether that also holds of what is stored under each key.
  bool same_objects = false;
  // Whether the source's filters were kept. Encoding through them again must change no value.
  bool kept_filters = false;
};

// `foreign` is for a source that is not Zarr, whose layout is nothing to keep.
Recipe make_recipe(const SourceArray& source, const CopyOptions& options, int zarr_format,
                   bool foreign);

}  // namespace blazarr
