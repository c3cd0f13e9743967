// Decoding an LZ4 block, for the codecs that hold one. Sizes are below 2 GiB.
#pragma once

#include <lz4.h>

#include "base/bytes.h"

namespace blazarr {

// Whether the block decodes to exactly `to`.
inline bool decode_lz4_block(ByteSpan block, MutableByteSpan to) {
  const auto size = static_cast<int>(to.size());
  return LZ4_decompress_safe(reinterpret_cast<const char*>(block.data()),
                             reinterpret_cast<char*>(to.data()), static_cast<int>(block.size()),
                             size) == size;
}

// How far past the bytes that are wanted `decode_lz4_prefix` goes.
inline constexpr std::size_t kLz4PrefixMargin = 128;

// Decodes a long enough start of a block into `to`, all but the margin of which is wanted. False
// means that only decoding the whole block can tell.
//
// liblz4 accepts a match at distance 0. Cut short, such a match is skipped and leaves old memory as
// data, so a mark in the margin must have been overwritten.
inline bool decode_lz4_prefix(ByteSpan start, MutableByteSpan to) {
  constexpr std::uint64_t kMark = 0x9E3779B97F4A7C15;
  std::byte* const mark = &to[to.size() - kLz4PrefixMargin / 2];
  store_le(mark, kMark);
  const auto size = static_cast<int>(to.size());
  return LZ4_decompress_safe_partial(reinterpret_cast<const char*>(start.data()),
                                     reinterpret_cast<char*>(to.data()),
                                     static_cast<int>(start.size()), size, size) == size &&
         load_le<std::uint64_t>(mark) != kMark;
}

}  // namespace blazarr
