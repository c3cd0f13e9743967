// Boxes of an array and of a grid. A cell is one place in a grid, and is numbered in C order.
#pragma once

#include "plan/plan.h"

namespace blazarr {

// The indices from `begin` up to `end` on each axis. A box is never empty.
struct Box {
  Dims begin;
  Dims end;

  Dims shape() const;
  // The number of `position` among the box's positions, counted in C order.
  std::int64_t number_of(const Dims& position) const;
};

// How many cells of `grid` an array of `shape` has along each axis.
Dims cell_counts(const ChunkGrid& grid, DimsView shape);
std::int64_t cell_number(DimsView position, DimsView counts);
Dims cell_position(std::int64_t number, DimsView counts);

// The one cell at `position`.
Box box_at(DimsView position);
// The elements of a box of cells that lie within `shape`.
Box elements_of(const Box& cells, const ChunkGrid& grid, DimsView shape);
// The cells that hold a box of elements.
Box cells_of(const Box& elements, const ChunkGrid& grid);

// Whether the box holds any of the cells with these sorted `numbers`, in a grid of shape `counts`.
bool any_within(std::span<const std::int64_t> numbers, DimsView counts, const Box& cells);

// The largest box shape that is contiguous in the C order of `shape` and has at most `most` cells.
// It has at least one cell.
Dims slab_within(DimsView shape, std::uint64_t most);

// Plans a transfer between the box and memory that holds just its elements, in C order.
// There, they have `item_size` bytes if that is given.
Plan plan_box(const Layout& layout, const Box& elements, std::optional<std::size_t> item_size = {});

}  // namespace blazarr
