// Floating-point types of 8 and 16 bits: float16, bfloat16 and the float8 types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "blazarr/data_type.h"

namespace blazarr {

struct NarrowFloat {
  enum class Specials : std::uint8_t {
    kIeee,          // infinities and NaNs have an exponent of all ones
    kFinite,        // "fn": no infinity; all ones, with either sign, is NaN
    kUnsignedZero,  // "fnuz": no infinity; NaN takes the place of -0
    kPowersOfTwo,   // "fnu": no sign, zero or infinity; all ones is NaN
  };

  std::string_view name;
  int exponent_bits;
  int mantissa_bits;
  int bias;
  Specials specials;

  // These return null for a type that is not a narrow float.
  static const NarrowFloat* find(std::string_view name);
  static const NarrowFloat* of(const DataType& dtype);

  std::size_t size() const { return exponent_bits + mantissa_bits > 8 ? 2 : 1; }
  bool has_infinity() const { return specials == Specials::kIeee; }
  // What the fill value "NaN" stands for.
  std::uint16_t nan_bits() const;
  // The largest finite value.
  std::uint16_t max_bits() const;

  // The conversion is exact.
  double to_double(std::uint16_t bits) const;
  // Rounds to the nearest, ties to even. A value out of range becomes infinity, or NaN if the type
  // has no infinity.
  std::uint16_t from_double(double value) const;
};

}  // namespace blazarr
