// A faster way to make a zstd frame of noisy four-byte numbers that take a limited set of values,
// as rounded or packed measurements do. On other data libzstd packs more tightly, or is as fast.
#pragma once

#include <optional>

#include "blazarr/codec.h"

namespace blazarr::zstd {

// One frame that states its size. Nothing, and `out` is untouched, unless the chunk is large and
// its start looks like such numbers.
std::optional<ByteSpan> encode_if_dense(ByteSpan chunk, std::size_t element_size, bool checksum,
                                        CodecOutput& out);

// The same for any bytes under 4 GiB, however badly they suit it. On x86-64 it needs
// `has_fast_shifts()`.
ByteSpan encode_as_dense(ByteSpan chunk, bool checksum, CodecOutput& out);

}  // namespace blazarr::zstd
