// What the factors for points and masks have in common.
#pragma once

#include <vector>

#include "plan/factor.h"

namespace blazarr {

// A factor that keeps a list of its cells. A cell's elements may lie anywhere in its chunk.
class ListedFactor : public Factor {
 public:
  std::int64_t object_count() const final { return std::ssize(first_cells_) - 1; }
  std::int64_t first_cell(std::int64_t object) const final { return first_cells_[object]; }
  void locate(std::int64_t cell, Dims& position) const final;
  Coverage coverage(std::int64_t cell, const Placement& placement) const final;

 protected:
  struct Cell {
    // The chunk's number, counted in C order over the factor's axes.
    std::int64_t chunk = 0;
    std::int64_t count = 0;
    // Where the cell's elements start in the derived class's own list, if it has one.
    std::int64_t first = 0;
    // The object's number, which `set_cells` fills in.
    std::int64_t object = 0;
  };

  ListedFactor(const Layout& layout, std::vector<std::size_t> axes)
      : layout_(layout), axes_(std::move(axes)) {}

  const Layout& layout() const { return layout_; }
  const std::vector<std::size_t>& axes() const { return axes_; }
  const Cell& cell_at(std::int64_t cell) const { return cells_[cell]; }

  // The cells may come in any order. None may be empty.
  void set_cells(std::vector<Cell> cells);
  void add_lists(const Cell& cell, const std::int64_t* chunk_offsets,
                 const std::int64_t* user_offsets, Placement& placement) const;
  // How many different elements the cell has.
  virtual std::int64_t distinct(const Cell& cell) const = 0;

 private:
  void position_of(std::int64_t chunk, Dims& position) const;

  const Layout& layout_;
  std::vector<std::size_t> axes_;
  std::vector<Cell> cells_;
  std::vector<std::int64_t> first_cells_;
};

}  // namespace blazarr
