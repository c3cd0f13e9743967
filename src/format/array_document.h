// The `zarr.json` or `.zarray` of an array. These are pure functions, whose errors are
// `MetadataError`, `UnsupportedError` or `LimitError`, with no location.
#pragma once

#include "blazarr/json.h"
#include "format/array_metadata.h"
#include "format/node_documents.h"

namespace blazarr {

// The codecs' settings are not checked here, but when the codecs are made.
ArrayMetadata parse_array_metadata(const NodeDocuments& documents);
// Parses a document whose attributes are not at hand. Only one of them matters: see
// format/netcdf.h.
ArrayMetadata parse_array_metadata(const Json& document, int zarr_format,
                                   bool has_netcdf_attribute = false);

KeyEncoding parse_key_encoding(const Json& encoding);
Json key_encoding_to_json(const KeyEncoding& keys);

// Changes the shape in a valid document, and nothing else that need not change. A chunk that is
// added to a rectilinear grid is a multiple of `unit`.
void set_shape(Json& document, int zarr_format, const Shape& shape, const Shape& unit);

}  // namespace blazarr
