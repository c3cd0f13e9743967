// The layout of a Blosc 1 frame.
//
// A frame is a header, a table of where each block starts, and the blocks in any order. A block is
// shuffled, and then stored as one stream, or split into a stream for each byte of the type. A
// stream is a length and that many bytes, which are uncompressed if the length is the decoded size.
#pragma once

#include <cstdint>

#include "base/arithmetic.h"

namespace blazarr::blosc {

// The top three bits of the flags.
enum class Format : std::uint8_t { kBloscLz, kLz4, kSnappy, kZlib, kZstd };
inline constexpr unsigned kFormatShift = 5;
inline constexpr unsigned kFormatVersion = 1;
// blosc.h names the other flags.
inline constexpr unsigned kReservedFlag = 0x08;
inline constexpr unsigned kUnsplitFlag = 0x10;

struct Header {
  std::uint8_t version = 0;
  std::uint8_t format_version = 0;
  std::uint8_t flags = 0;
  std::uint8_t type_size = 0;
  std::uint32_t decoded_size = 0;
  std::uint32_t block_size = 0;
  std::uint32_t encoded_size = 0;
};

inline constexpr std::uint64_t kHeaderSize = sizeof(Header);
// The size of a table entry, and of a stream's length.
inline constexpr std::uint64_t kWordSize = sizeof(std::uint32_t);
inline constexpr std::uint64_t kMaxStreams = 16;
inline constexpr std::uint64_t kMinStreamSize = 128;

// Other blocks are never split, whatever `kUnsplitFlag` says, since old frames lack that flag.
inline bool can_split(std::uint64_t block_size, std::uint64_t type_size) {
  return type_size <= kMaxStreams && block_size / type_size >= kMinStreamSize;
}

// Blosc 1 leaves a block as it is unless its number of elements is a multiple of 8.
inline bool can_bitshuffle(std::uint64_t block_size, std::uint64_t type_size) {
  return block_size / type_size % 8 == 0;
}

// From this many bytes, blocks are spread over the threads, in tasks of about `kTaskSize`.
inline constexpr std::uint64_t kParallelSize = kMiB;
inline constexpr std::uint64_t kTaskSize = 256 * kKiB;

}  // namespace blazarr::blosc
