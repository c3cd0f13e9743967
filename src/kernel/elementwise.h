// Arithmetic and masking on blocks of elements in native byte order. None need be aligned.
#pragma once

#include <cstdint>

#include "blazarr/common.h"

namespace blazarr {

enum class Operation : std::uint8_t { kMultiply, kAdd };

// Changes floats of `size` 4 or 8 in place. `operands` has one for all of them, or one for each,
// and is rounded to their type first.
void apply_operands(Operation operation, MutableByteSpan values, std::size_t size,
                    std::span<const double> operands);

// The elements whose bits, with only those of `keep` left, lie from `least` to `most`.
struct BitRange {
  std::uint64_t keep = UINT64_MAX;
  std::uint64_t least = 0;
  std::uint64_t most = 0;
};

// Sets each element of `out` to `replacement` if the element of `keys` at its place is in `range`.
// Elements have 1, 2, 4 or 8 bytes, and the two blocks do not overlap.
void replace_where(ByteSpan keys, std::size_t key_size, const BitRange& range, ByteSpan replacement,
                   std::byte* out);

}  // namespace blazarr
