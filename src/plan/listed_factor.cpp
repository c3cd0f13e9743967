#include "plan/listed_factor.h"

#include <algorithm>
#include <ranges>

namespace blazarr {

void ListedFactor::locate(std::int64_t cell, Dims& position) const {
  position_of(cells_[cell].chunk, position);
}

Coverage ListedFactor::coverage(std::int64_t cell, const Placement& placement) const {
  std::int64_t whole = 1;
  std::int64_t within_shape = 1;
  for (const std::size_t axis : axes_) {
    const std::int64_t start = layout_.chunks[axis].start(placement.position[axis]);
    whole *= placement.shape[axis];
    within_shape *= std::min(placement.shape[axis], layout_.shape[axis] - start);
  }
  if (cells_[cell].count < within_shape || distinct(cells_[cell]) < within_shape) {
    return Coverage::kPart;
  }
  return within_shape == whole ? Coverage::kWhole : Coverage::kWithinShape;
}

void ListedFactor::set_cells(std::vector<Cell> cells) {
  cells_ = std::move(cells);
  Dims position(layout_.shape.size());
  for (Cell& cell : cells_) {
    position_of(cell.chunk, position);
    for (const std::size_t axis : axes_) {
      const AxisGrid& objects = layout_.objects[axis];
      cell.object = cell.object * objects.count(layout_.shape[axis]) +
                    objects.chunk_of(layout_.chunks[axis].start(position[axis]));
    }
  }
  std::ranges::sort(cells_, {}, [](const Cell& c) { return std::pair(c.object, c.chunk); });
  for (std::int64_t i = 0; i < std::ssize(cells_); ++i) {
    if (i == 0 || cells_[i].object != cells_[i - 1].object) first_cells_.push_back(i);
  }
  first_cells_.push_back(std::ssize(cells_));
}

void ListedFactor::add_lists(const Cell& cell, const std::int64_t* chunk_offsets,
                             const std::int64_t* user_offsets, Placement& placement) const {
  std::int64_t least_stride = axes_.empty() ? 0 : INT64_MAX;
  for (const std::size_t axis : axes_)
    least_stride = std::min(least_stride, placement.strides[axis]);
  placement.piece.axes.push_back({.count = cell.count,
                                  .chunk_stride = least_stride,
                                  .user_stride = 0,
                                  .chunk_offsets = chunk_offsets,
                                  .user_offsets = user_offsets});
}

void ListedFactor::position_of(std::int64_t chunk, Dims& position) const {
  for (const std::size_t axis : std::views::reverse(axes_)) {
    const std::int64_t count = layout_.chunks[axis].count(layout_.shape[axis]);
    position[axis] = chunk % count;
    chunk /= count;
  }
}

}  // namespace blazarr
