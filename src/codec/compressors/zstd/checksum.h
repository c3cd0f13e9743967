// What may follow a zstd frame's last block (RFC 8878, 3.1.1).
#pragma once

#include <xxhash.h>

#include "blazarr/common.h"

namespace blazarr::zstd {

inline constexpr std::size_t kChecksumSize = 4;

inline std::uint32_t checksum_of(ByteSpan decoded) {
  return static_cast<std::uint32_t>(XXH64(decoded.data(), decoded.size(), 0));
}

}  // namespace blazarr::zstd
