// Decodes LZ4 blocks. Unlike liblz4, it copies a short match with one shuffle whether or not the
// match overlaps itself, refuses a distance of 0, and is as fast on a prefix as on the whole.
#pragma once

#include "blazarr/common.h"

namespace blazarr {

// Whether the block decodes to exactly `to`.
bool decode_lz4(ByteSpan block, MutableByteSpan to);

// Whether a block that begins with `start` decodes to at least `to`, which it then fills.
bool decode_lz4_prefix(ByteSpan start, MutableByteSpan to);

}  // namespace blazarr
