// The inner loop of a strided copy.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/bytes.h"

namespace blazarr {

struct Rows {
  const std::byte* from;
  std::int64_t from_stride;
  std::byte* to;
  std::int64_t to_stride;
  std::int64_t count;
  std::size_t size;
};

// Copies `count` rows of `size` bytes, with the widest vectors that this processor has.
void copy_rows(const Rows& rows);

// Copies without reading the target into the cache, or evicting anything for it.
void copy_past_cache(ByteSpan from, std::byte* to);

}  // namespace blazarr
