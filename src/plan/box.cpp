#include "plan/box.h"

#include <algorithm>

namespace blazarr {
namespace {

// Moves `position` to the first cell of `box` that is not before it in C order. Returns false if
// there is none.
bool advance_into(const Box& box, Dims& position) {
  std::size_t axis = 0;
  const std::size_t rank = position.size();
  while (axis < rank && position[axis] >= box.begin[axis] && position[axis] < box.end[axis]) ++axis;
  if (axis < rank && position[axis] >= box.end[axis]) {
    while (axis > 0 && position[axis - 1] + 1 == box.end[axis - 1]) --axis;
    if (axis == 0) return false;
    ++position[axis - 1];
  }
  std::copy(box.begin.begin() + axis, box.begin.end(), position.begin() + axis);
  return true;
}

}  // namespace

Dims Box::shape() const {
  Dims lengths = end;
  for (std::size_t axis = 0; axis < lengths.size(); ++axis) lengths[axis] -= begin[axis];
  return lengths;
}

std::int64_t Box::number_of(const Dims& position) const {
  return cell_number(Box{begin, position}.shape(), shape());
}

Dims cell_counts(const ChunkGrid& grid, DimsView shape) {
  Dims counts(shape.size());
  std::ranges::transform(grid, shape, counts.begin(), &AxisGrid::count);
  return counts;
}

std::int64_t cell_number(DimsView position, DimsView counts) {
  std::int64_t number = 0;
  for (std::size_t axis = 0; axis < counts.size(); ++axis) {
    number = number * counts[axis] + position[axis];
  }
  return number;
}

Dims cell_position(std::int64_t number, DimsView counts) {
  Dims position(counts.size());
  for (std::size_t axis = counts.size(); axis-- > 0; number /= counts[axis]) {
    position[axis] = number % counts[axis];
  }
  return position;
}

Box box_at(DimsView position) {
  Box box = {.begin = Dims(position), .end = Dims(position)};
  for (std::int64_t& end : box.end) ++end;
  return box;
}

Box elements_of(const Box& cells, const ChunkGrid& grid, DimsView shape) {
  Box box;
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    const bool to_the_edge = cells.end[axis] >= grid[axis].count(shape[axis]);
    box.begin.push_back(grid[axis].start(cells.begin[axis]));
    box.end.push_back(to_the_edge ? shape[axis] : grid[axis].start(cells.end[axis]));
  }
  return box;
}

Box cells_of(const Box& elements, const ChunkGrid& grid) {
  Box box;
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    box.begin.push_back(grid[axis].chunk_of(elements.begin[axis]));
    box.end.push_back(grid[axis].count(elements.end[axis]));
  }
  return box;
}

bool any_within(std::span<const std::int64_t> numbers, DimsView counts, const Box& cells) {
  auto next = numbers.begin();
  for (Dims position = cells.begin;;) {
    const std::int64_t wanted = cell_number(position, counts);
    next = std::lower_bound(next, numbers.end(), wanted);
    if (next == numbers.end()) return false;
    if (*next == wanted) return true;
    position = cell_position(*next, counts);
    if (!advance_into(cells, position)) return false;
  }
}

Dims slab_within(DimsView shape, std::uint64_t most) {
  Dims slab(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; most /= slab[axis]) {
    slab[axis] = std::max<std::int64_t>(std::min<std::uint64_t>(most, shape[axis]), 1);
  }
  return slab;
}

Plan plan_box(const Layout& layout, const Box& elements, std::optional<std::size_t> item_size) {
  const Dims shape = elements.shape();
  ResolvedSelection selection;
  selection.shape.assign(shape.begin(), shape.end());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    selection.ranges.push_back(
        {.axis = axis, .start = elements.begin[axis], .count = shape[axis], .result_axis = axis});
  }
  return {layout, selection,
          dense_strides(shape, static_cast<std::int64_t>(item_size.value_or(layout.item_size)))};
}

}  // namespace blazarr
