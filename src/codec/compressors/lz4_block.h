// Decoding an LZ4 block, for the codecs that hold one.
#pragma once

#include <lz4.h>

#include "blazarr/common.h"

namespace blazarr {

// Fills `to` with the start of a block that decodes to `size` bytes, and says whether that worked.
// If less than all is wanted, a long enough start of the block will do. Sizes are below 2 GiB.
inline bool decode_lz4_block(ByteSpan block, MutableByteSpan to, std::size_t size) {
  const char* source = reinterpret_cast<const char*>(block.data());
  char* target = reinterpret_cast<char*>(to.data());
  const auto stored = static_cast<int>(block.size());
  const auto wanted = static_cast<int>(to.size());
  if (to.size() == size) return LZ4_decompress_safe(source, target, stored, wanted) == wanted;
  return LZ4_decompress_safe_partial(source, target, stored, wanted, wanted) == wanted;
}

}  // namespace blazarr
