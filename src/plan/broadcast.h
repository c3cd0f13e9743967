// Broadcasting, and finding what varies independently in broadcast index arrays.
#pragma once

#include <optional>
#include <span>

#include "base/inline_vector.h"
#include "plan/resolve_selection.h"

namespace blazarr {

// `strides`, or if that is empty, those of C order without gaps.
Shape strides_or_dense(DimsView shape, DimsView strides, std::int64_t item_size);

// The strides that make an array look as if it had shape `target`, if there are any.
std::optional<Shape> broadcast_strides(DimsView shape, DimsView strides, DimsView target);

struct AxisIndices {
  // Empty for a mask, whose `indices` have only a shape, which takes part in broadcasting.
  std::optional<std::size_t> axis;
  Indices indices;
};

// Throws `IndexError` if the shapes do not fit together.
Shape broadcast_shape(std::span<const AxisIndices> arrays);

// Splits arrays that broadcast to `shape` into the smallest sets that vary independently, so that
// `np.ix_(rows, columns)` costs rows plus columns. The result's axes count from
// `first_result_axis`.
std::vector<PointSet> independent_point_sets(std::span<const AxisIndices> arrays, DimsView shape,
                                             std::size_t first_result_axis);

}  // namespace blazarr
