// Boxes of an array, and the cells of a grid by their numbers in C order.
#pragma once

#include "plan/plan.h"

namespace blazarr {

// From `begin` up to `end` on each axis. It is never empty.
struct Box {
  Dims begin;
  Dims end;

  Dims shape() const;
  // Of a position within the box, counted in C order.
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

// Whether any of the sorted `numbers`, of cells in a grid of `counts`, is within the box.
bool any_within(std::span<const std::int64_t> numbers, DimsView counts, const Box& cells);

// The largest shape of at most `most` cells, and at least one, that is a run of `shape` in C order.
Dims slab_within(DimsView shape, std::uint64_t most);

// For memory that holds just the box's elements, in C order.
Plan plan_box(const Layout& layout, const Box& elements);

}  // namespace blazarr
