#include "engine/points/interpolation_task.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/bytes.h"

namespace blazarr {
namespace {

DataType real_type(const DataType& dtype) {
  if (is_float(dtype) || is_integer(dtype) || dtype.kind() == DataType::Kind::kBool) return dtype;
  throw ArgumentError(fmt::format("only real numbers can be interpolated, not {}", dtype.name()));
}

template <class Load>
double weighted_sum(const std::byte* first, std::span<const Stencil::Corner> corners, Load load) {
  double sum = 0;
  for (const Stencil::Corner& corner : corners) sum += corner.weight * load(first + corner.offset);
  return sum;
}

}  // namespace

InterpolationTask::InterpolationTask(const StoredArray& array, const Converter* view,
                                     std::span<const std::span<const double>> coordinates,
                                     Output out, const InterpolateOptions& options)
    : array_(array),
      coordinates_(coordinates),
      out_(out),
      options_(options),
      point_count_(std::visit([](auto values) { return std::ssize(values); }, out)),
      converter_(view != nullptr && !view->changes_nothing() ? view : nullptr),
      dtype_(real_type(view != nullptr ? view->dtype() : array.metadata().dtype)),
      conversion_(dtype_, DataType::of<double>()),
      holds_floats_(dtype_ == DataType::of<float>()),
      holds_doubles_(dtype_ == DataType::of<double>()) {
  const std::size_t rank = array.layout().shape.size();
  if (rank == 0) throw ArgumentError("an array with no axes has nothing to interpolate between");
  if (coordinates.size() != rank) {
    throw ArgumentError(fmt::format("the array has {} axes, and there are coordinates for {}", rank,
                                    coordinates.size()));
  }
  for (const std::span<const double> list : coordinates) {
    if (list.size() == 1 || std::ssize(list) == point_count_) continue;
    throw ArgumentError(
        fmt::format("there are {} coordinates for {} points", list.size(), point_count_));
  }
}

bool InterpolationTask::get_point(std::int64_t point, double* coordinates) const {
  using Bounds = InterpolateOptions::Bounds;
  const Shape& shape = array_.layout().shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    double coordinate = coordinates_[axis][coordinates_[axis].size() == 1 ? 0 : point];
    const auto last = static_cast<double>(shape[axis] - 1);
    if (!(coordinate >= 0 && coordinate <= last)) {
      if (options_.bounds == Bounds::kRaise) {
        throw IndexError(fmt::format("coordinate {} is out of bounds for axis {} with size {}",
                                     coordinate, axis, shape[axis]));
      }
      if (options_.bounds == Bounds::kNan || std::isnan(coordinate) || last < 0) return false;
      coordinate = std::clamp(coordinate, 0.0, last);
    }
    const bool nearest = options_.method == InterpolateOptions::Method::kNearest;
    coordinates[axis] = nearest ? std::round(coordinate) : coordinate;
  }
  return true;
}

void InterpolationTask::set_result(std::int64_t point, double value) const {
  std::visit([&]<class T>(std::span<T> values) { values[point] = static_cast<T>(value); }, out_);
}

double InterpolationTask::blend(const std::byte* chunk, std::int64_t first,
                                std::span<const Stencil::Corner> corners,
                                const Placement* placement) const {
  const ByteSpan fill = array_.fill().element();
  if (converter_ != nullptr) {
    return blend_converted({*converter_, array_.layout(), placement, chunk, fill}, first, corners);
  }
  return chunk != nullptr ? blend_values(chunk + first, corners) : to_double(fill.data());
}

double InterpolationTask::blend_converted(const ChunkConverter& chunk, std::int64_t first,
                                          std::span<const Stencil::Corner> corners) const {
  constexpr std::size_t kAtOnce = 32;
  // These are uninitialized, since they are written before they are read.
  std::array<std::int64_t, kAtOnce> offsets;
  std::array<Stencil::Corner, kAtOnce> packed;
  std::array<std::byte, kAtOnce * sizeof(double)> values;
  double sum = 0;
  while (!corners.empty()) {
    const std::size_t count = std::min(kAtOnce, corners.size());
    for (std::size_t i = 0; i < count; ++i) {
      offsets[i] = first + corners[i].offset;
      packed[i] = {.offset = static_cast<std::int64_t>(i * dtype_.size()),
                   .weight = corners[i].weight};
    }
    chunk.convert_listed(std::span(offsets).first(count), values.data());
    sum += blend_values(values.data(), std::span(packed).first(count));
    corners = corners.subspan(count);
  }
  return sum;
}

double InterpolationTask::blend_values(const std::byte* first,
                                       std::span<const Stencil::Corner> corners) const {
  if (holds_floats_)
    return weighted_sum(first, corners, [](auto* at) { return load_le<float>(at); });
  if (holds_doubles_)
    return weighted_sum(first, corners, [](auto* at) { return load_le<double>(at); });
  return weighted_sum(first, corners, [&](auto* at) { return to_double(at); });
}

double InterpolationTask::to_double(const std::byte* element) const {
  double value = 0;
  conversion_.apply({element, dtype_.size()}, reinterpret_cast<std::byte*>(&value));
  return value;
}

}  // namespace blazarr
