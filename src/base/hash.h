// Numbers that identify things, such as versions of an object.
#pragma once

#include <atomic>
#include <cstdint>
#include <initializer_list>

namespace blazarr {

// The hash is never 0, which callers use for "unknown".
inline std::uint64_t hash_of(std::initializer_list<std::uint64_t> numbers) {
  constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  std::uint64_t hash = kGoldenRatio;
  for (const std::uint64_t number : numbers) {
    hash = (hash ^ number) * kGoldenRatio;
    hash ^= hash >> 32U;
  }
  return hash != 0 ? hash : 1;
}

// A number that is new to this process. It is never 0, and almost surely equals no hash.
inline std::uint64_t unique_number() {
  static constinit std::atomic<std::uint64_t> count;
  return count.fetch_add(1, std::memory_order_relaxed) + 1;
}

}  // namespace blazarr
