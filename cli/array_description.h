// Describes an array's grid, dimensions and codecs, in the same terms for both Zarr formats.
#pragma once

#include "blazarr/array.h"

namespace blazarr::cli {

std::int64_t product(const Shape& lengths);
// How many cells of shape `cell` cover `shape` along each axis.
Shape count_cells(const Shape& shape, const Shape& cell);

struct Grid {
  // In a rectilinear grid, the shapes have the largest length along each axis.
  Shape chunks;
  // An object is what is stored under one key: a shard, or else a chunk.
  Shape objects;
  // The number of objects along each axis.
  Shape counts;
  bool is_sharded = false;
  bool is_regular = true;

  std::string_view noun() const { return is_sharded ? "shard" : "chunk"; }
};

Grid grid_of(const Array& array);

// The dimension names, from the metadata or else from xarray's attribute. Empty if there are none.
std::vector<std::string> dimensions_of(const Array& array);

// The codecs of a chunk, each with its `name` and `configuration`, in either format.
Json::Array codecs_of(const Array& array);
// The codecs in a few words, such as "blosc:lz4:5:shuffle, crc32c".
std::string describe_codecs(const Array& array);

}  // namespace blazarr::cli
