#include "plan/broadcast.h"

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "blazarr/errors.h"

namespace blazarr {
namespace {

// A set of the broadcast shape's axes, of which NumPy allows 64.
using AxisBits = std::uint64_t;

AxisBits bit(std::size_t axis) { return AxisBits{1} << axis; }

AxisBits varying_axes(DimsView shape, DimsView strides) {
  AxisBits axes = 0;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] > 1 && strides[i] != 0) axes |= bit(i);
  }
  return axes;
}

// Arrays, by their place in the list, and the axes along which any of them varies.
struct Group {
  AxisBits axes = 0;
  std::vector<std::size_t> arrays = {};
};

void add_merging(std::vector<Group>& groups, Group added) {
  std::erase_if(groups, [&](const Group& group) {
    if ((group.axes & added.axes) == 0) return false;
    added.axes |= group.axes;
    added.arrays.insert(added.arrays.end(), group.arrays.begin(), group.arrays.end());
    return true;
  });
  std::ranges::sort(added.arrays);
  groups.push_back(std::move(added));
}

}  // namespace

Shape strides_or_dense(DimsView shape, DimsView strides, std::int64_t item_size) {
  if (!strides.empty()) {
    if (strides.size() != shape.size()) throw ArgumentError("there must be a stride for each axis");
    return {strides.begin(), strides.end()};
  }
  Shape dense(shape.size());
  for (std::size_t i = shape.size(); i-- > 0;) {
    dense[i] = item_size;
    item_size *= shape[i];
  }
  return dense;
}

std::optional<Shape> broadcast_strides(DimsView shape, DimsView strides, DimsView target) {
  Shape result(target.size(), 0);
  for (std::size_t back = 1; back <= shape.size(); ++back) {
    const std::size_t i = shape.size() - back;
    if (shape[i] == 1) continue;
    if (back > target.size() || shape[i] != target[target.size() - back]) return std::nullopt;
    result[target.size() - back] = strides[i];
  }
  return result;
}

Shape broadcast_shape(std::span<const AxisIndices> arrays) {
  Shape result;
  bool fits = true;
  for (const AxisIndices& array : arrays) {
    const Shape& shape = array.indices.shape;
    if (shape.size() > result.size())
      result.insert(result.begin(), shape.size() - result.size(), 1);
    for (std::size_t i = 0; i < shape.size(); ++i) {
      std::int64_t& size = result[result.size() - shape.size() + i];
      fits &= size == 1 || shape[i] == 1 || size == shape[i];
      if (size == 1) size = shape[i];
    }
  }
  if (fits) return result;
  std::string cause = "shape mismatch: indexing arrays could not be broadcast together with shapes";
  for (const AxisIndices& array : arrays) cause += " " + format_shape(array.indices.shape);
  throw IndexError(cause);
}

std::vector<PointSet> independent_point_sets(std::span<const AxisIndices> arrays, DimsView shape,
                                             std::size_t first_result_axis) {
  std::vector<Shape> strides(arrays.size());
  std::vector<Group> groups;
  AxisBits repeating = varying_axes(shape, shape);
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (!arrays[i].axis) continue;
    const Indices& indices = arrays[i].indices;
    strides[i] =
        broadcast_strides(indices.shape, strides_or_dense(indices.shape, indices.strides, 1), shape)
            .value_or(Shape());
    const AxisBits axes = varying_axes(shape, strides[i]);
    repeating &= ~axes;
    add_merging(groups, {.axes = axes, .arrays = {i}});
  }
  if (repeating != 0) groups.push_back({.axes = repeating});

  std::vector<PointSet> sets;
  for (const Group& group : groups) {
    PointSet& set = sets.emplace_back();
    for (const std::size_t i : group.arrays) {
      set.coordinates.push_back(
          {.axis = arrays[i].axis.value_or(0), .data = arrays[i].indices.data});
    }
    for (AxisBits left = group.axes; left != 0; left &= left - 1) {
      const auto axis = static_cast<std::size_t>(std::countr_zero(left));
      set.result_axes.push_back(first_result_axis + axis);
      for (std::size_t k = 0; k < group.arrays.size(); ++k) {
        set.coordinates[k].strides.push_back(strides[group.arrays[k]][axis]);
      }
    }
  }
  return sets;
}

}  // namespace blazarr
