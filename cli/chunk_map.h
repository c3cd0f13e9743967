// A small picture of which chunks or shards are stored.
#pragma once

#include <string>

#include "blazarr/common.h"

namespace blazarr::cli {

// Rows and columns are the first two axes that have several cells. A character may stand for many.
class ChunkMap {
 public:
  explicit ChunkMap(Shape counts);

  void add(std::span<const std::int64_t> position);
  std::int64_t stored() const { return stored_; }

  // Each character is `#` if all its cells are stored, `+` if some are, and `.` if none.
  std::vector<std::string> rows() const;
  // `names` has a name for each axis, or is empty.
  void print(std::string_view indent, const std::vector<std::string>& names) const;

 private:
  struct Side {
    // The axis is beyond the rank if this side of the picture shows none.
    std::size_t axis = SIZE_MAX;
    std::int64_t cells = 1;
    std::int64_t cells_per_step = 1;

    std::int64_t steps() const { return (cells - 1) / cells_per_step + 1; }
    std::int64_t step_of(std::span<const std::int64_t> position) const;
    std::int64_t cells_in(std::int64_t step) const;
  };

  Side side(std::size_t axis, std::int64_t most_steps) const;

  Shape counts_;
  Side down_;
  Side across_;
  Shape tallies_;
  std::int64_t stored_ = 0;
};

}  // namespace blazarr::cli
