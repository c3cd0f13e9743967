// The checked arguments of one interpolation, and the steps that do not depend on the cache.
#pragma once

#include <variant>

#include "blazarr/array.h"
#include "engine/stored_array.h"
#include "kernel/convert.h"
#include "plan/stencil.h"

namespace blazarr {

class InterpolationTask {
 public:
  using Output = std::variant<std::span<float>, std::span<double>>;

  // Throws `ArgumentError`.
  InterpolationTask(const StoredArray& array, std::span<const std::span<const double>> coordinates,
                    Output out, const InterpolateOptions& options);

  const StoredArray& array() const { return array_; }
  Missing missing() const { return options_.missing; }
  std::int64_t point_count() const { return point_count_; }

  // Gives a point's coordinates, brought within the array. Returns false if the point's result is
  // NaN. Throws `IndexError`.
  bool get_point(std::int64_t point, double* coordinates) const;
  void set_result(std::int64_t point, double value) const;

  // The weighted sum of the corners, whose offsets are from `first`. If `first` is null, the fill
  // value.
  double blend(const std::byte* first, std::span<const Stencil::Corner> corners) const;

 private:
  double to_double(const std::byte* element) const;

  const StoredArray& array_;
  std::span<const std::span<const double>> coordinates_;
  Output out_;
  InterpolateOptions options_;
  std::int64_t point_count_;
  Conversion conversion_;
  bool holds_floats_;
  bool holds_doubles_;
  double fill_;
};

}  // namespace blazarr
