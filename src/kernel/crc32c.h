// The CRC-32 with Castagnoli's polynomial.
#pragma once

#include <cstdint>

#include "blazarr/common.h"

namespace blazarr {

// Uses the processor's CRC instruction where there is one.
std::uint32_t crc32c(ByteSpan bytes);

// What `crc32c` falls back on.
std::uint32_t portable_crc32c(ByteSpan bytes);

}  // namespace blazarr
