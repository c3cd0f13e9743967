// Detects BMI2. Our zstd code relies on its fast shifts, and has not been measured without them.
#pragma once

#ifdef __x86_64__
#define BLAZARR_FAST_SHIFTS [[gnu::target("bmi,bmi2,lzcnt")]]
#else
#define BLAZARR_FAST_SHIFTS
#endif

namespace blazarr::zstd {

// Every processor with BMI2 has LZCNT.
inline bool has_fast_shifts() {
#ifdef __x86_64__
  return __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
#else
  return false;
#endif
}

}  // namespace blazarr::zstd
