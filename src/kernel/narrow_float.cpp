#include "kernel/narrow_float.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace blazarr {
namespace {

using enum NarrowFloat::Specials;

constexpr std::array<NarrowFloat, 10> kFormats = {{
    {"float16", 5, 10, 15, kIeee},
    {"bfloat16", 8, 7, 127, kIeee},
    {"float8_e3m4", 3, 4, 3, kIeee},
    {"float8_e4m3", 4, 3, 7, kIeee},
    {"float8_e4m3b11fnuz", 4, 3, 11, kUnsignedZero},
    {"float8_e4m3fn", 4, 3, 7, kFinite},
    {"float8_e4m3fnuz", 4, 3, 8, kUnsignedZero},
    {"float8_e5m2", 5, 2, 15, kIeee},
    {"float8_e5m2fnuz", 5, 2, 16, kUnsignedZero},
    {"float8_e8m0fnu", 8, 0, 127, kPowersOfTwo},
}};

// The bit just above the exponent. In a type with no sign, it lies outside the type.
int sign_bit(const NarrowFloat& format) {
  return 1 << (format.exponent_bits + format.mantissa_bits);
}

// Rounds a positive finite value to the type's bits. The result may be past `max_bits()`.
int round_magnitude(const NarrowFloat& format, double value) {
  const int least_exponent = 1 - format.bias - (format.specials == kPowersOfTwo ? 1 : 0);
  const int exponent = std::max(std::ilogb(value), least_exponent);
  // The significand includes its leading one, so a carry out of the mantissa lands in the exponent.
  const auto significand =
      static_cast<int>(std::nearbyint(std::ldexp(value, format.mantissa_bits - exponent)));
  return std::max((exponent + format.bias - 1) * (1 << format.mantissa_bits) + significand, 0);
}

}  // namespace

const NarrowFloat* NarrowFloat::find(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, name, &NarrowFloat::name);
  return found == kFormats.end() ? nullptr : found;
}

const NarrowFloat* NarrowFloat::of(const DataType& dtype) {
  if (dtype.kind() == DataType::Kind::kNarrowFloat) return find(dtype.name());
  return dtype.kind() == DataType::Kind::kFloat && dtype.size() == 2 ? find("float16") : nullptr;
}

std::uint16_t NarrowFloat::max_bits() const {
  if (specials == kIeee) return sign_bit(*this) - (1 << mantissa_bits) - 1;
  return sign_bit(*this) - (specials == kUnsignedZero ? 1 : 2);
}

std::uint16_t NarrowFloat::nan_bits() const {
  return max_bits() + 1 + (specials == kIeee ? 1 << (mantissa_bits - 1) : 0);
}

double NarrowFloat::to_double(std::uint16_t bits) const {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  if (bits == nan_bits()) return kNan;
  const int magnitude = bits & (sign_bit(*this) - 1);
  const double sign = (bits & sign_bit(*this)) != 0 ? -1 : 1;
  if (magnitude > max_bits()) {
    const bool infinite = has_infinity() && magnitude == max_bits() + 1;
    return std::copysign(infinite ? std::numeric_limits<double>::infinity() : kNan, sign);
  }
  const int exponent = magnitude >> mantissa_bits;
  const int one = 1 << mantissa_bits;
  const int mantissa = magnitude & (one - 1);
  if (exponent == 0 && specials != kPowersOfTwo) {
    return sign * std::ldexp(mantissa, 1 - bias - mantissa_bits);
  }
  return sign * std::ldexp(one + mantissa, exponent - bias - mantissa_bits);
}

std::uint16_t NarrowFloat::from_double(double value) const {
  if (specials == kPowersOfTwo && !(value > 0)) return nan_bits();
  const int sign = std::signbit(value) ? sign_bit(*this) : 0;
  if (std::isnan(value)) return sign | nan_bits();
  // After the largest value comes infinity, or else NaN.
  int magnitude = max_bits() + 1;
  if (value == 0) {
    magnitude = 0;
  } else if (std::isfinite(value)) {
    magnitude = std::min(magnitude, round_magnitude(*this, std::abs(value)));
  }
  return magnitude == 0 && specials == kUnsignedZero ? 0 : sign | magnitude;
}

}  // namespace blazarr
