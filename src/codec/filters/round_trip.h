// Compares values with their decoded copies, to tell a filter's intended rounding from a lost
// value.
#pragma once

#include <optional>

#include "blazarr/data_type.h"
#include "codec/narrowing.h"

namespace blazarr {

// A finite value `x` may come back changed by up to `absolute + relative * abs(x)`. If both are 0,
// an integer must keep its bits. NaN and the infinities must always come back as they were.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
  // Errors add up along the chunk, so the bound is on what each element adds.
  bool accumulates = false;

  // The tolerance for passing through `type`: zero for an integer, and a few roundings for a float.
  static Tolerance of_rounding(const DataType& type);

  Tolerance operator+(const Tolerance& other) const {
    return {absolute + other.absolute, relative + other.relative, accumulates || other.accumulates};
  }
};

// The byte offset of the first element of `values` that `restored` has lost, padding aside.
std::optional<std::size_t> find_lost_element(const DataType& type, const Tolerance& tolerance,
                                             ByteSpan values, ByteSpan restored,
                                             IsPadding is_padding);

}  // namespace blazarr
