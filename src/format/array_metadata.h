// One model for the metadata of v2 and v3 arrays.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "blazarr/data_type.h"
#include "blazarr/json.h"
#include "format/chunk_grid.h"
#include "format/codec_spec.h"
#include "format/key_encoding.h"

namespace blazarr {

// Parsing guarantees a rank of at most kMaxRank, positive chunk edges, and that neither the array's
// size in bytes nor the end of its last chunk on any axis overflows an int64.
struct ArrayMetadata {
  int zarr_format = 3;
  Shape shape;
  // Native in v3, where a codec orders the bytes. In v2, as declared and stored.
  DataType dtype;
  // What is stored under one key: chunks, or shards.
  ChunkGrid grid;
  KeyEncoding keys;
  // One element in memory, or the characters of a variable-size one. Nothing for null.
  std::optional<std::string> fill_value;
  // In the order of encoding. For v2: `transpose` if the order is F, the filters, the compressor.
  std::vector<CodecSpec> codecs;
  // Empty, or one for each axis.
  std::vector<std::optional<std::string>> dimension_names;
  // What the document was parsed with, for parsing a later version of it.
  bool has_netcdf_attribute = false;
};

}  // namespace blazarr
