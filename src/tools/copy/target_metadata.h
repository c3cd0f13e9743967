// Makes the metadata of an array's copy, and tells whether stored chunks can be reused.
#pragma once

#include "blazarr/copy.h"
#include "engine/stored_array.h"
#include "tools/copy/xarray_metadata.h"

namespace blazarr {

struct SourceArray {
  const StoredArray& array;
  const NodeDocuments& documents;
  // These are present if xarray can read the array.
  std::optional<DimensionNames> dimensions;

  // An entry for each axis, whether or not it has a name.
  DimensionNames axes() const {
    return dimensions.value_or(DimensionNames(array.layout().shape.size()));
  }
};

struct TargetMetadata {
  NodeDocuments documents;
  // Whether the copy's chunks have the same shapes and the same encoded bytes as the source's.
  bool same_chunks = false;
  // Whether each stored object, a chunk or a shard, has the same bytes too.
  bool same_objects = false;
  // Whether the source's filters were kept. Encoding through them again must change no value.
  bool kept_filters = false;
};

// `foreign` says that the source is not Zarr, so its chunks and codecs are not kept.
TargetMetadata make_target_metadata(const SourceArray& source, const CopyOptions& options,
                                    int zarr_format, bool foreign);

// Throws `ArgumentError` if `edges` are malformed, or fit the axes of none of the arrays.
void check_edges(const Edges& edges, std::string_view option,
                 std::span<const DimensionNames> arrays);

// Replaces the lengths of `result` that `edges` gives. A whole axis is rounded up to a multiple of
// `unit`.
Shape apply_edges(const Edges& edges, const DimensionNames& axes, const Shape& shape,
                  const Shape& unit, Shape result);

// Sets the chunks, shards or grid of `target`.
void choose_grid(const SourceArray& from, const CopyOptions& options, int zarr_format,
                 ArrayOptions& target);

// Sets the type and the codecs of `target` to the source's, as near as `zarr_format` allows.
// Returns whether a chunk then has the same bytes in both.
bool translate_encoding(const StoredArray& source, int zarr_format, ArrayOptions& target);

// Whether encoding may change a value, as a filter that rounds does.
bool may_change_values(const StoredArray& array);

// The codecs of a chunk. If sharding is the array's only codec, they are the ones inside it.
std::vector<CodecSpec> chunk_codecs(const ArrayMetadata& metadata);

}  // namespace blazarr
