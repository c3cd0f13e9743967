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
  // In v3 the byte order is native, since a codec orders the bytes. In v2 it is the stored order.
  DataType dtype;
  // What is stored under one key: chunks, or shards.
  ChunkGrid grid;
  KeyEncoding keys;
  // One element, as format/fill_value.h holds it, or nullopt if the document gives none.
  std::optional<std::string> fill_value;
  // In the order of encoding. For v2: `transpose` if the order is F, the filters, the compressor.
  std::vector<CodecSpec> codecs;
  // Empty, or one for each axis.
  std::vector<std::optional<std::string>> dimension_names;
  // The argument that `parse_array_metadata` got, kept for parsing a later version of the document.
  bool has_netcdf_attribute = false;
};

}  // namespace blazarr
