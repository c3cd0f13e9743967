// The literals section of a zstd block, and its Huffman code (RFC 8878, 3.1.1.3.1 and 4.2).
#pragma once

#include "blazarr/common.h"

namespace blazarr::zstd {

// How much more room than the literals themselves the section may need while it is written.
inline constexpr std::size_t kLiteralsSectionMargin = 512;

// Takes at most a block of literals, and returns the end of the section.
std::byte* write_literals_section(ByteSpan literals, std::byte* out);

}  // namespace blazarr::zstd
