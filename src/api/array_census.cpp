// Counting an array's chunks: in its grid, and in its store.
#include <algorithm>
#include <atomic>

#include "api/array_state.h"
#include "engine/inventory.h"

namespace blazarr {

Shape Array::chunk_counts() const {
  const auto array = state_->stored();
  const ArrayMetadata& metadata = array->metadata();
  const ChunkGrid grid = array->is_sharded() ? regular_grid(chunks()) : metadata.grid;
  Shape counts(grid.size());
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    counts[axis] = grid[axis].count(metadata.shape[axis]);
  }
  return counts;
}

std::vector<Shape> Array::stored_lengths() const {
  const auto array = state_->stored();
  const ArrayMetadata& metadata = array->metadata();
  std::vector<Shape> lengths(metadata.shape.size());
  for (std::size_t axis = 0; axis < lengths.size(); ++axis) {
    const AxisGrid& grid = metadata.grid[axis];
    const std::int64_t extent = metadata.shape[axis];
    lengths[axis].reserve(grid.count(extent));
    for (std::int64_t i = 0; i < grid.count(extent); ++i) {
      lengths[axis].push_back(std::min(grid.edge(i), extent - grid.start(i)));
    }
  }
  return lengths;
}

std::uint64_t Array::stored_chunks() const {
  const auto array = state_->stored();
  const ArrayMetadata& metadata = array->metadata();
  const Shape inner = array->is_sharded() ? chunks() : Shape{};
  std::uint64_t total = 0;
  for_each_stored_object(*array, [&](DimsView object) {
    std::uint64_t held = 1;
    for (std::size_t axis = 0; axis < object.size(); ++axis) {
      const AxisGrid& grid = metadata.grid[axis];
      if (object[axis] >= grid.count(metadata.shape[axis])) return;
      if (!inner.empty()) held *= grid.edge(object[axis]) / inner[axis];
    }
    total += held;
  });
  return total;
}

std::uint64_t Array::stored_bytes() const {
  const std::string prefix = path().empty() ? "" : path() + "/";
  std::vector<std::string> keys;
  store()->list(path(), [&](std::string_view key) { keys.push_back(prefix + std::string(key)); });
  std::atomic<std::uint64_t> total = 0;
  store()->open_each(keys, [&](std::size_t, const Snapshot* value) {
    if (value != nullptr) total += value->size();
  });
  return total;
}

}  // namespace blazarr
