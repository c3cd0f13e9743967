#include "plan/point_locator.h"

#include <algorithm>
#include <optional>

#include "base/arithmetic.h"
#include "kernel/locate.h"

namespace blazarr {
namespace {

std::optional<std::int64_t> single_stride(DimsView shape, DimsView strides) {
  for (std::size_t i = 1; i < shape.size(); ++i) {
    if (strides[i - 1] != strides[i] * shape[i]) return std::nullopt;
  }
  return strides.empty() ? 0 : strides.back();
}

}  // namespace

FlatSequence FlatSequence::of_offsets(DimsView shape, DimsView strides) {
  FlatSequence sequence;
  if (const auto stride = single_stride(shape, strides)) {
    sequence.view_.stride = *stride;
    return sequence;
  }
  sequence.listed_ = Buffer<std::int64_t>(product(shape));
  std::int64_t* const offsets = sequence.listed_.data();
  offsets[0] = 0;
  std::int64_t done = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; done *= shape[axis]) {
    for (std::int64_t i = done; i < done * shape[axis]; ++i) {
      offsets[i] = offsets[i - done] + strides[axis];
    }
  }
  sequence.view_.data = offsets;
  sequence.view_.stride = 1;
  return sequence;
}

FlatSequence FlatSequence::of_values(const std::int64_t* data, DimsView shape, DimsView strides) {
  FlatSequence sequence = of_offsets(shape, strides);
  for (std::int64_t& offset : sequence.listed_.span()) offset = data[offset];
  if (sequence.view_.data == nullptr) sequence.view_.data = data;
  return sequence;
}

Shape along_set(const PointSet& points, DimsView per_axis) {
  Shape picked;
  for (const std::size_t axis : points.result_axes) picked.push_back(per_axis[axis]);
  return picked;
}

PointLocator::PointLocator(const Layout& layout, const PointSet& points, DimsView result_shape)
    : layout_(layout), point_count_(product(along_set(points, result_shape))) {
  const Shape shape = along_set(points, result_shape);
  for (const Coordinates& along : points.coordinates) {
    axes_.push_back({.axis = along.axis,
                     .indices = FlatSequence::of_values(along.data, shape, along.strides),
                     .chunk_count = layout.chunks[along.axis].count(layout.shape[along.axis]),
                     .stride = layout.strides[along.axis]});
    chunk_count_ *= axes_.back().chunk_count;
  }
}

void PointLocator::locate(std::int64_t first, std::span<std::int64_t> chunks,
                          std::span<std::int64_t> offsets) const {
  std::ranges::fill(chunks, 0);
  std::ranges::fill(offsets, 0);
  std::int64_t chunk_stride = chunk_count_;
  for (const Axis& axis : axes_) {
    chunk_stride /= std::max<std::int64_t>(axis.chunk_count, 1);
    const AxisGrid& grid = layout_.chunks[axis.axis];
    const std::int64_t length = layout_.shape[axis.axis];
    const FlatSequence::View indices = axis.indices.view();
    const LocateAxis along = {.indices = indices.data + first * indices.stride,
                              .index_stride = indices.stride,
                              .length = length,
                              .edge = grid.max_edge(),
                              .chunk_stride = chunk_stride,
                              .byte_stride = axis.stride};
    // The kernel stops at anything that it cannot do quickly, such as an index out of bounds.
    std::size_t done = grid.is_regular() ? locate_along(along, chunks, offsets) : 0;
    for (; done < chunks.size(); ++done) {
      std::int64_t index = indices[first + static_cast<std::int64_t>(done)];
      if (index < -length || index >= length) throw_out_of_bounds(index, axis.axis, length);
      if (index < 0) index += length;
      const std::int64_t chunk = grid.chunk_of(index);
      chunks[done] += chunk * chunk_stride;
      offsets[done] += (index - grid.start(chunk)) * axis.stride;
    }
  }
}

}  // namespace blazarr
