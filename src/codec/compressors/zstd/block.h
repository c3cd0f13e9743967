// The header of a block in a zstd frame (RFC 8878, 3.1.1.2).
#pragma once

#include <array>
#include <cstring>

#include "blazarr/common.h"

namespace blazarr::zstd {

inline constexpr std::size_t kMaxBlockSize = 1 << 17;

enum class BlockType : std::uint8_t { kRaw, kRepeated, kCompressed, kReserved };

// How the literals at the start of a compressed block are stored.
enum class LiteralsType : std::uint8_t { kRaw, kRepeated, kCoded, kCodedAsBefore };

struct BlockHeader {
  static constexpr std::size_t kSize = 3;

  bool is_last = false;
  BlockType type = BlockType::kRaw;
  // For `kRepeated`, this is how often the byte repeats.
  std::size_t size = 0;

  static BlockHeader read(ByteSpan bytes) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, bytes.data(), kSize);
    return {(bits & 1) != 0, static_cast<BlockType>(bits >> 1 & 3), bits >> 3};
  }

  std::array<std::byte, kSize> bytes() const {
    const std::size_t bits = size << 3 | static_cast<std::size_t>(type) << 1 | (is_last ? 1 : 0);
    std::array<std::byte, kSize> result = {};
    std::memcpy(result.data(), &bits, kSize);
    return result;
  }

  std::size_t stored_size() const { return type == BlockType::kRepeated ? 1 : size; }
};

}  // namespace blazarr::zstd
