// Copies a match of an LZ77 decoder.
#pragma once

#include <algorithm>

#include "base/bytes.h"

namespace blazarr {

// Fills `to` from `distance` bytes before it, as LZ4 and zstd do. A match that overlaps itself is a
// repeating pattern, and each copy doubles the length that is available.
inline void copy_match(std::size_t distance, MutableByteSpan to) {
  const std::byte* const from = to.data() - distance;
  while (!to.empty()) {
    const std::size_t part = std::min<std::size_t>(to.size(), to.data() - from);
    copy_bytes({from, part}, to.data());
    to = to.subspan(part);
  }
}

}  // namespace blazarr
