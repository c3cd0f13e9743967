// Decodes LZ4 blocks. Unlike liblz4, it copies a short match with one shuffle whether or not the
// match overlaps itself, refuses a distance of 0, and is as fast on a prefix as on the whole.
#pragma once

#include "blazarr/common.h"

namespace blazarr {

// Decodes into `to`. Returns false unless the block is valid and fills `to` exactly.
bool decode_lz4(ByteSpan block, MutableByteSpan to);

// Fills `to` from the `start` of a block, which may hold more. Returns false if that is invalid or
// too short.
bool decode_lz4_prefix(ByteSpan start, MutableByteSpan to);

}  // namespace blazarr
