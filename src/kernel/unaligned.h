// Elements of a block that may have any alignment. They are inlined into each of Highway's targets.
#pragma once

#include <cstddef>
#include <cstring>

namespace blazarr {

template <class T>
[[gnu::always_inline]] inline T element_at(const std::byte* block, std::size_t i) {
  T value;
  std::memcpy(&value, block + i * sizeof(T), sizeof(T));
  return value;
}

template <class T>
[[gnu::always_inline]] inline void set_element(std::byte* block, std::size_t i, T value) {
  std::memcpy(block + i * sizeof(T), &value, sizeof(T));
}

}  // namespace blazarr
