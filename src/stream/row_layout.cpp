#include "stream/row_layout.h"

#include <fmt/format.h>

#include "base/arithmetic.h"
#include "base/text.h"
#include "plan/box.h"

namespace blazarr {
namespace {

RowRange cell_around(const AxisGrid& grid, std::int64_t row) {
  const std::int64_t cell = grid.chunk_of(row);
  return {.first = grid.start(cell), .end = grid.start(cell) + grid.edge(cell)};
}

}  // namespace

std::optional<std::size_t> find_axis(const DimensionNames& names, std::string_view name) {
  const auto found = std::ranges::find(names, std::optional(name));
  if (found == names.end()) return std::nullopt;
  return found - names.begin();
}

std::size_t row_axis(const DimensionNames& names, const std::optional<std::string>& along) {
  if (along) {
    if (const std::optional<std::size_t> axis = find_axis(names, *along)) return *axis;
    throw ArgumentError(fmt::format("the array has no dimension '{}' for rows", *along));
  }
  const std::size_t axis = find_axis(names, "chain") == 0U ? 1 : 0;
  if (axis >= names.size()) throw ArgumentError("the array has no axis for rows");
  return axis;
}

RowLayout::RowLayout(std::shared_ptr<const StoredArray> array, std::size_t axis)
    : array_(std::move(array)),
      axis_(axis),
      layout_(array_->layout()),
      lane_count_(count_lanes(lane_shape())),
      row_bytes_(product(row_shape()) * layout_.item_size) {
  layout_.shape[axis] = kUnbounded;
}

RowRange RowLayout::chunk_around(std::int64_t row) const {
  return cell_around(layout_.chunks[axis_], row);
}

RowRange RowLayout::band_around(std::int64_t row) const {
  return cell_around(layout_.objects[axis_], row);
}

std::int64_t RowLayout::most_lanes_in_chunk() const {
  std::int64_t lanes = 1;
  for (std::size_t axis = 0; axis < axis_; ++axis) {
    lanes *= std::min(layout_.chunks[axis].max_edge(), layout_.shape[axis]);
  }
  return lanes;
}

std::int64_t RowLayout::first_lane_in_group(std::int64_t lane) const {
  Shape position = lane_position(lane, lane_shape());
  for (std::size_t axis = 0; axis < axis_; ++axis) {
    position[axis] = cell_around(layout_.objects[axis], position[axis]).first;
  }
  return lane_number(position, lane_shape()).value();
}

bool RowLayout::covers_object(std::int64_t rows, DimsView object) const {
  Dims edges;
  for (std::size_t axis = 0; axis < object.size(); ++axis) {
    const AxisGrid& grid = layout_.objects[axis];
    if (grid.start(object[axis] + 1) > layout_.shape[axis]) return false;
    if (axis <= axis_) edges.push_back(grid.edge(object[axis]));
  }
  return checked_product(edges) == rows;
}

bool RowLayout::has_one_lane(DimsView object) const {
  for (std::size_t axis = 0; axis < axis_; ++axis) {
    if (layout_.objects[axis].edge(object[axis]) != 1) return false;
  }
  return true;
}

std::string RowLayout::in_lane(std::int64_t lane) const {
  return axis_ == 0 ? "" : " in lane " + format_shape(lane_position(lane, lane_shape()));
}

Plan RowLayout::plan(std::int64_t lane, RowRange rows) const {
  Box box = box_at(lane_position(lane, lane_shape()));
  for (std::size_t axis = axis_; axis < layout_.shape.size(); ++axis) {
    box.begin.push_back(axis == axis_ ? rows.first : 0);
    box.end.push_back(axis == axis_ ? rows.end : layout_.shape[axis]);
  }
  return plan_box(layout_, box);
}

}  // namespace blazarr
