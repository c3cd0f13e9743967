// The checked arguments of one interpolation, and the steps that do not depend on the cache.
#pragma once

#include <variant>

#include "blazarr/array.h"
#include "engine/stored_array.h"
#include "engine/view/convert_piece.h"
#include "kernel/convert.h"
#include "plan/stencil.h"

namespace blazarr {

class InterpolationTask {
 public:
  using Output = std::variant<std::span<float>, std::span<double>>;

  // `view` gives the values that are blended, or is null for the stored ones. Throws
  // `ArgumentError`.
  InterpolationTask(const StoredArray& array, const Converter* view,
                    std::span<const std::span<const double>> coordinates, Output out,
                    const InterpolateOptions& options);

  const StoredArray& array() const { return array_; }
  Missing missing() const { return options_.missing; }
  std::int64_t point_count() const { return point_count_; }

  // Gives a point's coordinates, brought within the array. Returns false if the point's result is
  // NaN. Throws `IndexError`.
  bool get_point(std::int64_t point, double* coordinates) const;
  void set_result(std::int64_t point, double value) const;

  // Whether `blend` needs to know where the chunk is.
  bool needs_placement() const { return converter_ != nullptr && !converter_->is_uniform(); }

  // The weighted sum of the corners, whose offsets are from `first` in `chunk`. An absent chunk is
  // null.
  double blend(const std::byte* chunk, std::int64_t first, std::span<const Stencil::Corner> corners,
               const Placement* placement) const;

 private:
  double blend_converted(const ChunkConverter& chunk, std::int64_t first,
                         std::span<const Stencil::Corner> corners) const;
  double blend_values(const std::byte* first, std::span<const Stencil::Corner> corners) const;
  double to_double(const std::byte* element) const;

  const StoredArray& array_;
  std::span<const std::span<const double>> coordinates_;
  Output out_;
  InterpolateOptions options_;
  std::int64_t point_count_;
  const Converter* converter_;
  // These describe the values that are blended.
  DataType dtype_;
  Conversion conversion_;
  bool holds_floats_;
  bool holds_doubles_;
};

}  // namespace blazarr
