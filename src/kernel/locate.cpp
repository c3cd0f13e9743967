#include "kernel/locate.h"

#include <bit>

#include "kernel/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernel/locate.cpp"
#include <hwy/foreach_target.h>  // Compiles this file again for each target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace blazarr::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

#if HWY_TARGET == HWY_SCALAR

std::size_t locate_vectors(const LocateAxis /*axis*/, std::int64_t* /*chunks*/,
                           std::int64_t* /*offsets*/, std::size_t /*count*/) {
  return 0;
}

#else

constexpr hn::ScalableTag<std::int64_t> kWide;
constexpr std::size_t kLanes = hn::MaxLanes(kWide);
using Vector = hn::Vec<decltype(kWide)>;

// Both factors must fit in 32 bits.
HWY_INLINE Vector multiply(Vector a, Vector b) {
  const hn::Repartition<std::uint32_t, decltype(kWide)> halves;
  return hn::BitCast(kWide, hn::MulEven(hn::BitCast(halves, a), hn::BitCast(halves, b)));
}

std::size_t locate_vectors(const LocateAxis axis, std::int64_t* chunks, std::int64_t* offsets,
                           std::size_t count) {
  // Divides by multiplying and shifting. This is exact for every index below 2^31, and the
  // multiplier fits in 32 bits.
  const auto divisor = static_cast<std::uint64_t>(axis.edge);
  const int shift = 31 + static_cast<int>(std::bit_width(divisor - 1));
  const std::uint64_t inverse = ((std::uint64_t{1} << shift) + divisor - 1) / divisor;
  const Vector multiplier = hn::Set(kWide, static_cast<std::int64_t>(inverse));
  const Vector zero = hn::Zero(kWide);
  const Vector length = hn::Set(kWide, axis.length);
  const Vector edge = hn::Set(kWide, axis.edge);
  const Vector chunk_stride = hn::Set(kWide, axis.chunk_stride);
  const Vector byte_stride = hn::Set(kWide, axis.byte_stride);
  const Vector spread = multiply(hn::Iota(kWide, 0), hn::Set(kWide, axis.index_stride));
  const hn::RebindToUnsigned<decltype(kWide)> as_unsigned;

  std::size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const std::int64_t* const at = axis.indices + static_cast<std::int64_t>(i) * axis.index_stride;
    Vector index =
        axis.index_stride == 1 ? hn::LoadU(kWide, at) : hn::GatherIndex(kWide, at, spread);
    index = hn::Add(index, hn::IfThenElseZero(hn::Lt(index, zero), length));
    if (!hn::AllTrue(kWide, hn::AndNot(hn::Lt(index, zero), hn::Lt(index, length)))) break;
    const Vector chunk = hn::BitCast(
        kWide, hn::ShiftRightSame(hn::BitCast(as_unsigned, multiply(index, multiplier)), shift));
    const Vector within = hn::Sub(index, multiply(chunk, edge));
    hn::StoreU(hn::Add(hn::LoadU(kWide, chunks + i), multiply(chunk, chunk_stride)), kWide,
               chunks + i);
    hn::StoreU(hn::Add(hn::LoadU(kWide, offsets + i), multiply(within, byte_stride)), kWide,
               offsets + i);
  }
  return i;
}

#endif

}  // namespace
}  // namespace blazarr::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace blazarr {

HWY_EXPORT(locate_vectors);

std::size_t locate_along(const LocateAxis& axis, std::span<std::int64_t> chunks,
                         std::span<std::int64_t> offsets) {
  for (const std::int64_t factor :
       {axis.index_stride, axis.length, axis.edge, axis.chunk_stride, axis.byte_stride}) {
    if (factor < 0 || factor > INT32_MAX) return 0;
  }
  return HWY_DYNAMIC_DISPATCH(locate_vectors)(axis, chunks.data(), offsets.data(), chunks.size());
}

}  // namespace blazarr
#endif  // HWY_ONCE
