// A small picture of which chunks or shards are stored.
#pragma once

#include <string>

#include "blazarr/array.h"

namespace blazarr::cli {

// Rows and columns are the first two axes that have several cells. A character may stand for many.
struct ChunkMap {
  std::vector<std::size_t> axes;
  // Each character is `#` if all its cells are stored, `+` if some are, and `.` if none.
  std::vector<std::string> rows;
  std::int64_t stored = 0;

  // `names` has a name for each axis, or is empty. The map must have at least one axis.
  void print(std::string_view indent, const std::vector<std::string>& names) const;
};

// `counts` is the number of cells along each axis. Returns nothing if the store cannot list.
std::optional<ChunkMap> map_stored(const Array& array, const Shape& counts);

}  // namespace blazarr::cli
