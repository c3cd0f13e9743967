// Every box is taken to have eight elements. A smaller one repeats those that it has, which changes
// neither its mean, its mode nor its maximum. The compiler vectorizes the loops for each of
// Highway's targets.
#include "kernel/downsample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/arithmetic.h"
#include "blazarr/errors.h"
#include "kernel/narrow_float.h"
#include "kernel/simd.h"
#include "kernel/unaligned.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernel/downsample.cpp"
#include <hwy/foreach_target.h>  // Compiles this file again for each target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace blazarr::HWY_NAMESPACE {
namespace {

template <class T>
using Eight = std::array<T, 8>;

// `next` is the distance between the two elements of a pair.
template <class T>
HWY_INLINE Eight<T> load_box(const Downsampler::Rows& rows, std::size_t i, std::size_t next = 1) {
  return {element_at<T>(rows[0], i), element_at<T>(rows[0], i + next),
          element_at<T>(rows[1], i), element_at<T>(rows[1], i + next),
          element_at<T>(rows[2], i), element_at<T>(rows[2], i + next),
          element_at<T>(rows[3], i), element_at<T>(rows[3], i + next)};
}

// In pairs, so that the sum of equal floats is exact.
template <class Sum, class T>
HWY_INLINE Sum sum_of(const Eight<T>& box, Sum weight) {
  const auto term = [&](std::size_t i) { return static_cast<Sum>(box[i]) * weight; };
  return static_cast<Sum>(((term(0) + term(1)) + (term(2) + term(3))) +
                          ((term(4) + term(5)) + (term(6) + term(7))));
}

template <class T>
HWY_INLINE T mean_of(const Eight<T>& box) {
  if constexpr (std::is_same_v<T, float>) {
    return static_cast<T>(sum_of(box, 1.0) / 8);
  } else if constexpr (std::is_same_v<T, double>) {
    // Dividing first would lose the smallest values, and dividing last may overflow.
    const double sum = sum_of(box, 1.0);
    const double scaled = sum_of(box, 0.125);
    return std::isfinite(sum) ? sum / 8 : scaled;
  } else {
    __extension__ using Sum =
        std::conditional_t<sizeof(T) <= 2,
                           std::conditional_t<sizeof(T) == 1, std::int16_t, std::int32_t>,
                           std::conditional_t<sizeof(T) == 4, std::int64_t, __int128>>;
    const Sum sum = sum_of(box, Sum{1});
    // NOLINTNEXTLINE(hicpp-signed-bitwise): the shifts round down, below zero too
    return static_cast<T>(static_cast<Sum>(sum + 3 + ((sum >> 3) & 1)) >> 3);
  }
}

template <class T>
HWY_INLINE bool is_nan(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return false;
}

// NaN is a value like any other, and the largest.
template <class T>
HWY_INLINE bool comes_before(T a, T b) {
  return a < b || (is_nan(b) && !is_nan(a));
}

template <class T>
HWY_INLINE T max_of(const Eight<T>& box) {
  T most = box[0];
  for (const T value : box) most = comes_before(most, value) ? value : most;
  return most;
}

// Of equal values, the last counts them all.
template <class T>
HWY_INLINE T mode_of(const Eight<T>& box) {
  using Count = hwy::UnsignedFromSize<sizeof(T)>;
  T best = box[0];
  Count best_count = 0;
  HWY_UNROLL(8)
  for (std::size_t i = 1; i < box.size(); ++i) {
    Count count = 0;
    HWY_UNROLL(8)
    for (std::size_t j = 0; j < i; ++j)
      count += box[i] == box[j] || (is_nan(box[i]) && is_nan(box[j])) ? 1 : 0;
    const bool wins = count > best_count || (count == best_count && comes_before(box[i], best));
    best = wins ? box[i] : best;
    best_count = wins ? count : best_count;
  }
  return best;
}

template <Downsampling kMethod, class T>
HWY_INLINE T reduce(const Eight<T>& box) {
  if constexpr (kMethod == Downsampling::kMean) return mean_of(box);
  if constexpr (kMethod == Downsampling::kMode) return mode_of(box);
  if constexpr (kMethod == Downsampling::kMax) return max_of(box);
  return box[0];
}

template <Downsampling kMethod, class T>
void shrink(const Downsampler::Rows& given, std::size_t count, std::byte* HWY_RESTRICT to,
            const DataType& /*dtype*/) {
  const Downsampler::Rows rows = given;
  for (std::size_t i = 0; i < count; ++i) {
    const T value = reduce<kMethod>(load_box<T>(rows, 2 * i));
    set_element(to, i, value);
  }
}

template <Downsampling kMethod, class Part>
void shrink_complex(const Downsampler::Rows& rows, std::size_t count, std::byte* to,
                    const DataType& /*dtype*/) {
  for (std::size_t i = 0; i < 2 * count; ++i) {
    const Part value = reduce<kMethod>(load_box<Part>(rows, 2 * i - i % 2, 2));
    set_element(to, i, value);
  }
}

template <Downsampling kMethod, class Bits>
void shrink_narrow(const Downsampler::Rows& rows, std::size_t count, std::byte* to,
                   const DataType& dtype) {
  const NarrowFloat& type = *NarrowFloat::of(dtype);
  for (std::size_t i = 0; i < count; ++i) {
    Eight<double> box = {};
    std::ranges::transform(load_box<Bits>(rows, 2 * i), box.begin(),
                           [&](Bits bits) { return type.to_double(bits); });
    const auto bits = static_cast<Bits>(type.from_double(reduce<kMethod>(box)));
    set_element(to, i, bits);
  }
}

template <Downsampling kMethod, class... Types>
Downsampler::Kernel kernel_of_size(std::size_t size) {
  Downsampler::Kernel found = nullptr;
  ((found = sizeof(Types) == size ? shrink<kMethod, Types> : found), ...);
  return found;
}

template <Downsampling kMethod>
Downsampler::Kernel kernel_of(const DataType& dtype) {
  using enum DataType::Kind;
  const std::size_t size = dtype.size();
  if (NarrowFloat::of(dtype) != nullptr)
    return size == 1 ? shrink_narrow<kMethod, std::uint8_t> : shrink_narrow<kMethod, std::uint16_t>;
  if (dtype.kind() == kInt)
    return kernel_of_size<kMethod, std::int8_t, std::int16_t, std::int32_t, std::int64_t>(size);
  if (dtype.kind() == kUint || (dtype.kind() == kBool && kMethod != Downsampling::kMean))
    return kernel_of_size<kMethod, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(size);
  if (dtype.kind() == kFloat) return kernel_of_size<kMethod, float, double>(size);
  if constexpr (kMethod == Downsampling::kMean || kMethod == Downsampling::kNearest) {
    if (dtype.kind() == kComplex)
      return size == 8 ? shrink_complex<kMethod, float> : shrink_complex<kMethod, double>;
  }
  return nullptr;
}

}  // namespace

// Null if the method has no meaning for the type.
Downsampler::Kernel downsampling_kernel(const DataType& dtype, Downsampling method) {
  using enum Downsampling;
  if (method == kMean) return kernel_of<kMean>(dtype);
  if (method == kMode) return kernel_of<kMode>(dtype);
  return method == kMax ? kernel_of<kMax>(dtype) : kernel_of<kNearest>(dtype);
}

}  // namespace blazarr::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace blazarr {
namespace {

HWY_EXPORT(downsampling_kernel);

constexpr std::array<std::string_view, 4> kMethodNames = {"mean", "mode", "max", "nearest"};

}  // namespace

std::string_view name_of(Downsampling method) { return kMethodNames.at(static_cast<int>(method)); }

Downsampling parse_downsampling(std::string_view name) {
  const auto* found = std::ranges::find(kMethodNames, name);
  if (found == kMethodNames.end()) {
    throw ArgumentError("method must be 'mean', 'mode', 'max' or 'nearest', not '" +
                        std::string(name) + "'");
  }
  return static_cast<Downsampling>(found - kMethodNames.begin());
}

Downsampler::Downsampler(const DataType& dtype, Downsampling method)
    : dtype_(dtype), kernel_(HWY_DYNAMIC_DISPATCH(downsampling_kernel)(dtype, method)) {
  if (kernel_ != nullptr) return;
  if (dtype.kind() == DataType::Kind::kBool)
    throw ArgumentError("bool has no mean: use the method 'mode' or 'max'");
  throw ArgumentError(dtype.kind() == DataType::Kind::kComplex
                          ? dtype.name() + " has no " + std::string(name_of(method))
                          : "an image holds numbers, and " + dtype.name() + " has no mean");
}

void Downsampler::shrink_row(const Rows& rows, std::size_t length, bool halves,
                             std::byte* to) const {
  const std::size_t size = dtype_.size();
  const std::size_t pairs = halves ? length / 2 : 0;
  kernel_(rows, pairs, to, dtype_);
  to += pairs * size;

  // An element that has no neighbour is paired with itself.
  constexpr std::size_t kRoom = 1024;
  std::array<std::array<std::byte, kRoom>, 4> doubled;  // NOLINT(*-member-init): filled below
  for (std::size_t done = 2 * pairs; done < length;) {
    const std::size_t count = std::min(length - done, kRoom / 2 / size);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      for (std::size_t i = 0; i < 2 * count; ++i)
        std::memcpy(&doubled[row][i * size], rows[row] + (done + i / 2) * size, size);
    }
    kernel_({doubled[0].data(), doubled[1].data(), doubled[2].data(), doubled[3].data()}, count, to,
            dtype_);
    to += count * size;
    done += count;
  }
}

void Downsampler::apply(const std::byte* from, DimsView shape, DimsView factors, std::byte* to,
                        DimsView to_shape) const {
  const std::size_t size = dtype_.size();
  const std::int64_t from_step = product(shape.subspan(1)) * size;
  const std::int64_t to_step = product(to_shape.subspan(1)) * size;
  if (shape.size() > 3) {
    for (std::int64_t i = 0; i < shape[0]; ++i) {
      apply(from + i * from_step, shape.subspan(1), factors.subspan(1), to + i * to_step,
            to_shape.subspan(1));
    }
    return;
  }
  const std::size_t y = shape.size() - 2;
  const std::int64_t planes = y == 0 ? 1 : shape[0];
  const std::int64_t plane_factor = y == 0 ? 1 : factors[0];
  const std::int64_t row_bytes = shape.back() * size;
  for (std::int64_t plane = 0; plane < planes; plane += plane_factor, to += to_step) {
    const std::byte* front = from + plane * from_step;
    const std::byte* back = from + (std::min(plane + plane_factor, planes) - 1) * from_step;
    for (std::int64_t row = 0; row < shape[y]; row += factors[y]) {
      const std::int64_t upper = row * row_bytes;
      const std::int64_t lower = (std::min(row + factors[y], shape[y]) - 1) * row_bytes;
      shrink_row({front + upper, front + lower, back + upper, back + lower}, shape.back(),
                 factors.back() == 2, to + row / factors[y] * to_shape.back() * size);
    }
  }
}

}  // namespace blazarr
#endif
