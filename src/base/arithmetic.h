// Arithmetic on sizes that come from files and users, where overflow must be noticed.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>

namespace blazarr {

inline constexpr std::uint64_t kKiB = 1024;
inline constexpr std::uint64_t kMiB = 1024 * kKiB;
inline constexpr std::uint64_t kGiB = 1024 * kMiB;

template <std::integral T>
std::optional<T> checked_add(T a, T b) {
  T sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? std::nullopt : std::optional(sum);
}

template <std::integral T>
std::optional<T> checked_multiply(T a, T b) {
  T product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::nullopt : std::optional(product);
}

inline std::uint64_t saturating_add(std::uint64_t a, std::uint64_t b) {
  return checked_add(a, b).value_or(std::numeric_limits<std::uint64_t>::max());
}

inline std::uint64_t saturating_multiply(std::uint64_t a, std::uint64_t b) {
  return checked_multiply(a, b).value_or(std::numeric_limits<std::uint64_t>::max());
}

// The product of `unit` and all the sizes, or nothing if that overflows. The sizes that are not
// zero must fit even if one is zero, so that every stride of the shape is in range too.
inline std::optional<std::int64_t> checked_product(std::span<const std::int64_t> sizes,
                                                   std::int64_t unit = 1) {
  bool empty = false;
  for (const std::int64_t size : sizes) {
    empty |= size == 0;
    if (size != 0 && __builtin_mul_overflow(unit, size, &unit)) return std::nullopt;
  }
  return empty ? 0 : unit;
}

// Does not check for overflow.
inline std::int64_t product(std::span<const std::int64_t> sizes) {
  std::int64_t result = 1;
  for (const std::int64_t size : sizes) result *= size;
  return result;
}

// Needs a >= 0 and b > 0. Never overflows.
template <std::integral T>
constexpr T ceil_divide(T a, T b) {
  return a / b + (a % b != 0 ? 1 : 0);
}

}  // namespace blazarr
