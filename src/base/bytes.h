// Views of bytes as text and numbers.
#pragma once

#include <bit>
#include <cstring>
#include <string_view>

#include "blazarr/common.h"

namespace blazarr {

// An element of variable size is a `std::string_view` in memory.
inline constexpr std::size_t kViewSize = sizeof(std::string_view);

static_assert(std::endian::native == std::endian::little, "only little-endian hosts are supported");

inline ByteSpan bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

inline std::string_view text_of(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// These load and store a little-endian value at any alignment.
template <class T>
T load_le(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

template <class T>
void store_le(std::byte* to, T value) {
  std::memcpy(to, &value, sizeof(T));
}

// Unlike memcpy, takes an empty span with a null pointer.
inline void copy_bytes(ByteSpan from, std::byte* to) {
  if (!from.empty()) std::memcpy(to, from.data(), from.size());
}

}  // namespace blazarr
