// Converting elements between numeric types, as NumPy casts them.
#pragma once

#include <cstdint>

#include "blazarr/data_type.h"
#include "kernel/byte_swap.h"
#include "kernel/narrow_float.h"

namespace blazarr {

inline bool is_integer(const DataType& type) {
  return type.kind() == DataType::Kind::kInt || type.kind() == DataType::Kind::kUint;
}

inline bool is_float(const DataType& type) {
  return type.kind() == DataType::Kind::kFloat || type.kind() == DataType::Kind::kNarrowFloat;
}

inline bool is_real(const DataType& type) { return is_integer(type) || is_float(type); }

inline bool is_time(const DataType& type) {
  return type.kind() == DataType::Kind::kDatetime || type.kind() == DataType::Kind::kTimedelta;
}

// Whether float32 holds every value of the type.
inline bool fits_float32(const DataType& type) {
  if (is_float(type)) return type.size() <= sizeof(float);
  return type.size() <= 2 && (is_integer(type) || type.kind() == DataType::Kind::kBool);
}

// Calls `visit` with a zero of the unsigned integer type that has `size` bytes.
template <class Visit>
auto visit_unsigned(std::size_t size, Visit visit) {
  if (size == 1) return visit(std::uint8_t{});
  if (size == 2) return visit(std::uint16_t{});
  if (size == 4) return visit(std::uint32_t{});
  return visit(std::uint64_t{});
}

// The values that a float type has.
struct FloatLimits {
  int mantissa_bits;
  // The exponent of the least normal value.
  int least_exponent;
  // The range of the finite values.
  double lowest;
  double highest;
  bool has_infinity;

  static FloatLimits of(const DataType& type);
};

// Elements are converted in blocks of this many, which stay in the first-level cache.
inline constexpr std::size_t kConversionBlock = 512;

// Integers wrap, floats are cut towards zero to become integers and are otherwise rounded to the
// nearest, a complex number gives its real part, and anything but zero is true. NaN and floats that
// are out of an integer's range give, on every machine, what NumPy gives on x86-64.
class Conversion {
 public:
  // Each type may have either byte order. Times convert to and from integers, and any type of fixed
  // size converts to itself. Throws `UnsupportedError` for other types that are not numbers.
  Conversion(const DataType& from, const DataType& to);

  // `from` is whole elements, and does not overlap `to`. Neither need be aligned.
  void apply(ByteSpan from, std::byte* to) const;

 private:
  // One loop over elements in native byte order.
  struct Step {
    void (*loop)(const std::byte* from, std::byte* to, std::size_t count,
                 const NarrowFloat* narrow) = nullptr;
    const NarrowFloat* narrow = nullptr;
  };

  void convert_block(ByteSpan from, std::byte* to) const;

  std::size_t from_size_;
  std::size_t to_size_;
  // The steps in order; those with nothing to do are left out. Going through one of a few wide
  // types saves a loop for every pair of types.
  ByteSwap swap_from_;
  Step widen_;
  Step store_;
  ByteSwap swap_to_;
};

}  // namespace blazarr
