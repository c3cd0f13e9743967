// The headers of a zstd frame and of its blocks (RFC 8878, 3.1.1). libzstd's own parser is not in
// its stable API.
#pragma once

#include <zstd.h>

#include <array>
#include <cstring>
#include <optional>

#include "base/bytes.h"

namespace blazarr::zstd {

struct FrameHeader {
  static constexpr std::size_t kMaxSize = 18;

  std::size_t size = 0;
  // This may be `ZSTD_CONTENTSIZE_UNKNOWN`.
  std::uint64_t content_size = 0;
  bool has_checksum = false;
  bool has_dictionary = false;

  // Returns nothing for a skippable frame, and for a header that is damaged or cut short.
  static std::optional<FrameHeader> read(ByteSpan frame) {
    const std::uint64_t content_size = ZSTD_getFrameContentSize(frame.data(), frame.size());
    if (content_size == ZSTD_CONTENTSIZE_ERROR ||
        load_le<std::uint32_t>(frame.data()) != ZSTD_MAGICNUMBER) {
      return std::nullopt;
    }
    const auto flags = std::to_integer<unsigned>(frame[4]);
    const bool has_window = (flags & 0x20U) == 0;
    constexpr std::array<std::size_t, 4> kDictionaryBytes = {0, 1, 2, 4};
    const std::array<std::size_t, 4> size_bytes = {has_window ? 0U : 1U, 2, 4, 8};
    return FrameHeader{
        .size = (has_window ? 6 : 5) + kDictionaryBytes[flags & 3U] + size_bytes[flags >> 6U],
        .content_size = content_size,
        .has_checksum = (flags & 4U) != 0,
        .has_dictionary = (flags & 3U) != 0};
  }
};

struct BlockHeader {
  static constexpr std::size_t kSize = 3;

  bool is_last = false;
  // The bytes between this header and the next.
  std::size_t stored_size = 0;

  static BlockHeader read(ByteSpan bytes) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, bytes.data(), kSize);
    const bool repeats_one_byte = (bits >> 1U & 3U) == 1;
    return {.is_last = (bits & 1U) != 0, .stored_size = repeats_one_byte ? 1 : bits >> 3U};
  }
};

}  // namespace blazarr::zstd
