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
  // Each thread takes a block of numbers, so that threads seldom touch the shared count.
  constexpr std::uint64_t kBlock = 4096;
  static constinit std::atomic<std::uint64_t> taken;
  static constinit thread_local std::uint64_t last = 0;
  if (last % kBlock == 0) last = taken.fetch_add(kBlock, std::memory_order_relaxed);
  return ++last;
}

}  // namespace blazarr
