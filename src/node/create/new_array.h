// Turns the options of a new array into its metadata.
#pragma once

#include "blazarr/group.h"
#include "format/codec_spec.h"

namespace blazarr {

// Returns a standard `zarr.json` or `.zarray`, without attributes. It checks the codecs too.
Json new_array_document(const ArrayOptions& options, int zarr_format);

// Translates a codec's name, or its JSON in either format, to the spelling of `zarr_format`.
CodecSpec translate_codec(const Json& codec, int zarr_format, const DataType& dtype);

// Chooses chunks as zarr-python does: from a few hundred KiB for a small array, up to `max_bytes`.
Shape guess_chunks(const Shape& shape, std::size_t item_size, std::uint64_t max_bytes);

}  // namespace blazarr
