// Our zstd code gains by BMI2's shifts, and has been measured on no other kind of processor.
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
