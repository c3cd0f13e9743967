// Chooses Highway's targets, so include it before Highway's headers. Our loops are bound by memory,
// so more targets than AVX2 and NEON would only lengthen the build.
#pragma once

#define HWY_DISABLED_TARGETS \
  (HWY_SSE4 | HWY_AVX3 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
