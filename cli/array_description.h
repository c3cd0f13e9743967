// What the commands say of an array.
#pragma once

#include "blazarr/array.h"

namespace blazarr::cli {

std::int64_t product(const Shape& lengths);

struct Grid {
  // The largest, if they differ.
  Shape chunks;
  // Of what is stored under one key.
  Shape objects;
  Shape counts;
  bool is_sharded = false;
  bool is_regular = true;

  std::string_view noun() const { return is_sharded ? "shard" : "chunk"; }
};

Grid grid_of(const Array& array);

// Also those that xarray keeps in an attribute. Empty if there are none.
std::vector<std::string> dimensions_of(const Array& array);

// The codecs of a chunk, each with its `name` and `configuration`, in either format.
Json::Array codecs_of(const Array& array);
// In a few words, such as "blosc:lz4:5:shuffle, crc32c".
std::string describe_codecs(const Array& array);

}  // namespace blazarr::cli
