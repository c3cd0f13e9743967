// Turns the options of a new array into its metadata.
#pragma once

#include "blazarr/group.h"
#include "format/codec_spec.h"

namespace blazarr {

// The strict `zarr.json` or `.zarray`, without attributes. All of it is checked, codecs included.
Json new_array_document(const ArrayOptions& options, int zarr_format);

// A codec, given by name or in the JSON of either format, as `zarr_format` knows it.
CodecSpec translate_codec(const Json& codec, int zarr_format, const DataType& dtype);

// As zarr-python guesses: from a few hundred KiB for a small array, up to `max_bytes`.
Shape guess_chunks(const Shape& shape, std::size_t item_size, std::uint64_t max_bytes);

}  // namespace blazarr
