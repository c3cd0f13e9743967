#include "padded/padder.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/arithmetic.h"
#include "kernel/convert.h"
#include "kernel/copy.h"

namespace blazarr {
namespace {

// Sets each new element to `next(first, last, steps beyond the last)` of its column.
template <class T, class Next>
void extend_columns(std::byte* data, std::int64_t row_size, std::int64_t loaded,
                    std::int64_t length, Next next) {
  const std::int64_t columns = row_size / std::int64_t{sizeof(T)};
  const T* const first = reinterpret_cast<T*>(data);
  T* const last = reinterpret_cast<T*>(data + (loaded - 1) * row_size);
  for (std::int64_t steps = 1; steps <= length - loaded; ++steps) {
    T* const row = last + steps * columns;
    for (std::int64_t i = 0; i < columns; ++i) row[i] = next(first[i], last[i], steps);
  }
}

double along_line(double first, double last, std::int64_t steps, std::int64_t loaded) {
  return last + static_cast<double>(steps) * ((last - first) / static_cast<double>(loaded - 1));
}

template <class T>
void extrapolate_floats(const DataType& /*dtype*/, std::byte* data, std::int64_t row_size,
                        std::int64_t loaded, std::int64_t length) {
  extend_columns<T>(data, row_size, loaded, length, [=](T first, T last, std::int64_t steps) {
    return static_cast<T>(along_line(first, last, steps, loaded));
  });
}

template <class Bits>
void extrapolate_narrow(const DataType& dtype, std::byte* data, std::int64_t row_size,
                        std::int64_t loaded, std::int64_t length) {
  const NarrowFloat& type = *NarrowFloat::of(dtype);
  extend_columns<Bits>(
      data, row_size, loaded, length, [&](Bits first, Bits last, std::int64_t steps) {
        return static_cast<Bits>(type.from_double(
            along_line(type.to_double(first), type.to_double(last), steps, loaded)));
      });
}

// Computes in integers, since a double cannot hold a timestamp in nanoseconds. The lowest value of
// a time is NaT.
template <class T>
void extrapolate_integers(const DataType& dtype, std::byte* data, std::int64_t row_size,
                          std::int64_t loaded, std::int64_t length) {
  __extension__ using Wide = __int128;
  using Limits = std::numeric_limits<T>;
  const bool time = is_time(dtype);
  const Wide lowest = Wide{Limits::min()} + (time ? 1 : 0);
  extend_columns<T>(data, row_size, loaded, length, [=](T first, T last, std::int64_t steps) {
    if (time && std::min(first, last) == Limits::min()) return Limits::min();
    const Wide value = last + (Wide{last} - first) * steps / (loaded - 1);
    return static_cast<T>(std::clamp<Wide>(value, lowest, Limits::max()));
  });
}

std::vector<std::byte> constant_for(const DataType& dtype, const Pad& pad) {
  std::vector<std::byte> element(dtype.size());
  if (pad.mode != Pad::Mode::kConstant) return element;
  if (!pad.element.empty()) {
    if (pad.element.size() != element.size()) {
      throw ArgumentError("the pad is not one element of " + dtype.name());
    }
    std::memcpy(element.data(), pad.element.data(), element.size());
  } else if (pad.value != 0) {
    Conversion(DataType::of<double>(), is_time(dtype) ? DataType::of<std::int64_t>() : dtype)
        .apply(std::as_bytes(std::span(&pad.value, 1)), element.data());
  }
  return element;
}

}  // namespace

Padder::Padder(const Structure& field, const Pad& pad)
    : field_(field),
      strides_(dense_strides(field.shape, static_cast<std::int64_t>(field.dtype.size()))),
      mode_(pad.mode),
      element_(constant_for(field.dtype, pad)) {
  if (mode_ != Pad::Mode::kLinear) return;
  extrapolate_ = extrapolation_for(field.dtype);
  if (extrapolate_ != nullptr) return;
  throw ArgumentError("linear padding needs numbers or times, not " + field.dtype.name() +
                      (field.name.empty() ? "" : " as in field '" + field.name + "'"));
}

Padder::Extrapolate Padder::extrapolation_for(const DataType& dtype) {
  const std::size_t size = dtype.size();
  if (NarrowFloat::of(dtype) != nullptr) {
    return size == 1 ? extrapolate_narrow<std::uint8_t> : extrapolate_narrow<std::uint16_t>;
  }
  if (const bool complex = dtype.kind() == DataType::Kind::kComplex; complex || is_float(dtype)) {
    return size == (complex ? 8 : 4) ? extrapolate_floats<float> : extrapolate_floats<double>;
  }
  if (!is_integer(dtype) && !is_time(dtype)) return nullptr;
  return visit_unsigned(size, [&]<class T>(T) -> Extrapolate {
    if (dtype.kind() == DataType::Kind::kUint) return extrapolate_integers<T>;
    return extrapolate_integers<std::make_signed_t<T>>;
  });
}

void Padder::apply(std::byte* data, const Shape& loaded) const {
  if (loaded == field_.shape) return;
  if (product(loaded) > 0) return pad_from(0, data, loaded);
  fill({data, product(field_.shape) * element_.size()}, element_);
}

// Inner axes are finished first, so that each row which is repeated or extended is whole.
void Padder::pad_from(std::size_t axis, std::byte* data, const Shape& loaded) const {
  const std::int64_t row_size = strides_[axis];
  const std::int64_t length = field_.shape[axis];
  if (!std::ranges::equal(DimsView(loaded).subspan(axis + 1),
                          DimsView(field_.shape).subspan(axis + 1))) {
    for (std::int64_t i = 0; i < loaded[axis]; ++i) pad_from(axis + 1, data + i * row_size, loaded);
  }
  const MutableByteSpan rest(data + loaded[axis] * row_size, data + length * row_size);
  if (mode_ == Pad::Mode::kConstant) {
    fill(rest, element_);
  } else if (mode_ == Pad::Mode::kEdge || loaded[axis] == 1) {
    fill(rest, {rest.data() - row_size, rest.data()});
  } else {
    extrapolate_(field_.dtype, data, row_size, loaded[axis], length);
  }
}

}  // namespace blazarr
