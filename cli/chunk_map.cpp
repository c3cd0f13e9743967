#include "chunk_map.h"

#include <fmt/format.h>

#include <algorithm>

#include "array_description.h"
#include "blazarr/verify.h"
#include "output.h"

namespace blazarr::cli {
namespace {

constexpr std::int64_t kMaxRows = 12;
constexpr std::int64_t kMaxColumns = 64;

struct Side {
  // The axis is beyond the rank if this side of the picture shows none.
  std::size_t axis = SIZE_MAX;
  std::int64_t cells = 1;
  std::int64_t most_steps = 1;
  std::int64_t cells_per_step = (cells - 1) / most_steps + 1;
  std::int64_t steps = (cells - 1) / cells_per_step + 1;

  std::int64_t step_of(std::span<const std::int64_t> position) const {
    return axis < position.size() ? position[axis] / cells_per_step : 0;
  }

  std::int64_t cells_in(std::int64_t step) const {
    return std::min(cells_per_step, cells - step * cells_per_step);
  }
};

}  // namespace

std::optional<ChunkMap> map_stored(const Array& array, const Shape& counts) {
  ChunkMap map;
  std::vector<std::size_t>& axes = map.axes;
  for (std::size_t axis = 0; axis < counts.size() && axes.size() < 2; ++axis) {
    if (counts[axis] > 1) axes.push_back(axis);
  }
  const Side down = axes.size() < 2 ? Side() : Side{axes.front(), counts[axes.front()], kMaxRows};
  const Side across = axes.empty() ? Side() : Side{axes.back(), counts[axes.back()], kMaxColumns};
  std::vector<Shape> tallies(down.steps, Shape(across.steps));
  const auto add = [&](std::span<const std::int64_t> position) {
    ++tallies[down.step_of(position)][across.step_of(position)];
    ++map.stored;
  };
  if (!list_stored(array, add)) return {};

  const std::int64_t behind = product(counts) / down.cells / across.cells;
  map.rows.resize(down.steps);
  for (std::int64_t row = 0; row < down.steps; ++row) {
    for (std::int64_t column = 0; column < across.steps; ++column) {
      const std::int64_t cells = down.cells_in(row) * across.cells_in(column) * behind;
      const std::int64_t tally = tallies[row][column];
      map.rows[row] += tally == 0 ? '.' : tally == cells ? '#' : '+';
    }
  }
  return map;
}

void ChunkMap::print(std::string_view indent, const std::vector<std::string>& names) const {
  const auto drawn = [](char c) {
    return c == '#' ? glyph("█", "#") : c == '+' ? glyph("▒", "+") : glyph("·", ".");
  };
  for (const std::string& row : rows) {
    std::string line(indent);
    for (const char c : row) line += drawn(c);
    print_truncated(line);
  }
  const auto name = [&](std::size_t axis) {
    const bool is_named = axis < names.size() && !names[axis].empty();
    return is_named ? names[axis] : fmt::format("axis {}", axis);
  };
  print_truncated(fmt::format(
      "{}{} all  {} some  {} none   {}{} across", indent, drawn('#'), drawn('+'), drawn('.'),
      axes.size() == 2 ? name(axes.front()) + " down, " : "", name(axes.back())));
}

}  // namespace blazarr::cli
