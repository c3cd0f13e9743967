#include "kernel/copy_rows.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cstring>

#include "kernel/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernel/copy_rows.cpp"
#include <hwy/foreach_target.h>  // Compiles this file again for each target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace blazarr::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<std::uint8_t> kBytes;
constexpr std::size_t kVector = hn::MaxLanes(kBytes);
constexpr std::size_t kCacheLine = 64;
// For rows this long, calling memcpy costs little and the processor's own prefetching keeps up.
constexpr std::size_t kLongRow = 2048;
// Short rows are too scattered for the processor to predict, so they are prefetched this far ahead.
constexpr std::size_t kBytesAhead = 2048;

HWY_INLINE void copy_vector(const std::byte* from, std::byte* to) {
  hn::StoreU(hn::LoadU(kBytes, reinterpret_cast<const std::uint8_t*>(from)), kBytes,
             reinterpret_cast<std::uint8_t*>(to));
}

void copy_rows(const Rows rows) {
  if (rows.size < kVector || rows.size >= kLongRow) {
    for (std::int64_t i = 0; i < rows.count; ++i) {
      std::memcpy(rows.to + i * rows.to_stride, rows.from + i * rows.from_stride, rows.size);
    }
    return;
  }
  const auto ahead = static_cast<std::int64_t>(kBytesAhead / rows.size);
  const std::size_t last = rows.size - kVector;
  for (std::int64_t i = 0; i < rows.count; ++i) {
    const std::byte* const from = rows.from + i * rows.from_stride;
    std::byte* const to = rows.to + i * rows.to_stride;
    if (i + ahead < rows.count) {
      for (std::size_t at = 0; at < rows.size; at += kCacheLine) {
        __builtin_prefetch(from + ahead * rows.from_stride + at);
        __builtin_prefetch(to + ahead * rows.to_stride + at, 1);
      }
    }
    for (std::size_t at = 0; at < last; at += kVector) copy_vector(from + at, to + at);
    copy_vector(from + last, to + last);
  }
}

void copy_past_cache(ByteSpan from, std::byte* to) {
  std::size_t at = std::min(from.size(), -reinterpret_cast<std::uintptr_t>(to) % kCacheLine);
  copy_bytes(from.first(at), to);
  for (; at + kVector <= from.size(); at += kVector) {
    hn::Stream(hn::LoadU(kBytes, reinterpret_cast<const std::uint8_t*>(from.data() + at)), kBytes,
               reinterpret_cast<std::uint8_t*>(to + at));
  }
  copy_bytes(from.subspan(at), to + at);
  hwy::FlushStream();
}

}  // namespace
}  // namespace blazarr::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace blazarr {

HWY_EXPORT(copy_rows);
HWY_EXPORT(copy_past_cache);

void copy_rows(const Rows& rows) { HWY_DYNAMIC_DISPATCH(copy_rows)(rows); }

void copy_past_cache(ByteSpan from, std::byte* to) {
  HWY_DYNAMIC_DISPATCH(copy_past_cache)(from, to);
}

}  // namespace blazarr
#endif  // HWY_ONCE
