// Randomness that is computed from a key, and so is the same on every machine and in any order.
//
// A saved position stands for an order of samples, so a change here needs a new version of it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace blazarr::loader {

// Gives a new key, or 64 random bits. The constants are SplitMix64's.
inline std::uint64_t mix(std::uint64_t key, std::uint64_t number) {
  std::uint64_t bits = key + (number + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30U) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27U) * 0x94D049BB133111EB;
  return bits ^ bits >> 31U;
}

__extension__ using Wide = unsigned __int128;

// `count * part / whole`, rounded down, without overflow.
inline std::int64_t share_of(std::int64_t count, std::int64_t part, std::int64_t whole) {
  return static_cast<std::int64_t>(static_cast<Wide>(count) * part / whole);
}

// Turns random bits into a number below `limit`.
inline std::int64_t below(std::int64_t limit, std::uint64_t bits) {
  return static_cast<std::int64_t>(static_cast<Wide>(bits) * limit >> 64U);
}

// The number at `position` in a random order of those below `size`. A Feistel network permutes the
// numbers up to a power of two, and is applied again until it gives one that is small enough.
inline std::int64_t permuted(std::int64_t position, std::int64_t size, std::uint64_t key) {
  // A narrower network would favour some orders.
  constexpr std::uint64_t kLeastRange = 0xFF;
  constexpr std::uint64_t kRounds = 8;
  if (size == 1) return 0;
  const auto bits =
      static_cast<unsigned>(std::bit_width(std::max<std::uint64_t>(size - 1, kLeastRange)));
  const unsigned low_bits = bits / 2;
  std::uint64_t low = position & ((std::uint64_t{1} << low_bits) - 1);
  std::uint64_t high = static_cast<std::uint64_t>(position) >> low_bits;
  while (true) {
    for (std::uint64_t round = 0; round < kRounds; round += 2) {
      low ^= mix(key, high * kRounds + round) >> (64 - low_bits);
      high ^= mix(key, low * kRounds + round + 1) >> (64 - (bits - low_bits));
    }
    const auto number = static_cast<std::int64_t>(high << low_bits | low);
    if (number < size) return number;
  }
}

}  // namespace blazarr::loader
