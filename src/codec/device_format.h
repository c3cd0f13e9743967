// The compressed formats that a GPU can encode or decode.
#pragma once

#include <cstdint>

namespace blazarr::device {

enum class Format : std::uint8_t {
  // Standard streams, coded in batches. Deflate is only decoded, and gzip only encoded.
  kLz4,
  kZstd,
  kSnappy,
  kDeflate,
  kGzip,
  // The containers of nvCOMP's managers, which nothing else can read.
  kAnsContainer,
  kBitcompContainer,
  kCascadedContainer,
  kGdeflateContainer,
  kLz4Container,
  kSnappyContainer,
};

inline bool is_container(Format format) { return format >= Format::kAnsContainer; }

enum class Direction : std::uint8_t { kDecode, kEncode };

}  // namespace blazarr::device
