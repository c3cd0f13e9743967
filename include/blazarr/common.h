// Vocabulary that every other header shares.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#define BLAZARR_API __attribute__((visibility("default")))

namespace blazarr {

/// Not for programs: what is in `detail`, and each handle's `State`, may change in any release.
namespace detail {
struct Handles;
struct StreamAccess;
}  // namespace detail

/// A size along each axis.
using Shape = std::vector<std::int64_t>;

using ByteSpan = std::span<const std::byte>;
using MutableByteSpan = std::span<std::byte>;

struct ByteRange {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  std::uint64_t end() const { return offset + size; }
  bool operator==(const ByteRange&) const = default;
};

/// The most axes that an array may have.
inline constexpr std::size_t kMaxRank = 32;

}  // namespace blazarr
