#include "chunk_map.h"

#include <fmt/format.h>

#include <algorithm>

#include "array_description.h"
#include "output.h"

namespace blazarr::cli {
namespace {

constexpr std::int64_t kMaxRows = 12;
constexpr std::int64_t kMaxColumns = 64;

}  // namespace

std::int64_t ChunkMap::Side::step_of(std::span<const std::int64_t> position) const {
  return axis < position.size() ? position[axis] / cells_per_step : 0;
}

std::int64_t ChunkMap::Side::cells_in(std::int64_t step) const {
  return std::min(cells_per_step, cells - step * cells_per_step);
}

ChunkMap::ChunkMap(Shape counts) : counts_(std::move(counts)) {
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < counts_.size() && axes.size() < 2; ++axis) {
    if (counts_[axis] > 1) axes.push_back(axis);
  }
  if (axes.size() == 2) down_ = side(axes.front(), kMaxRows);
  if (!axes.empty()) across_ = side(axes.back(), kMaxColumns);
  tallies_.resize(down_.steps() * across_.steps());
}

auto ChunkMap::side(std::size_t axis, std::int64_t most_steps) const -> Side {
  return {
      .axis = axis, .cells = counts_[axis], .cells_per_step = (counts_[axis] - 1) / most_steps + 1};
}

void ChunkMap::add(std::span<const std::int64_t> position) {
  ++tallies_[down_.step_of(position) * across_.steps() + across_.step_of(position)];
  ++stored_;
}

std::vector<std::string> ChunkMap::rows() const {
  const std::int64_t behind = product(counts_) / down_.cells / across_.cells;
  std::vector<std::string> rows(down_.steps());
  auto tally = tallies_.begin();
  for (std::int64_t row = 0; row < down_.steps(); ++row) {
    for (std::int64_t column = 0; column < across_.steps(); ++column, ++tally) {
      const std::int64_t cells = down_.cells_in(row) * across_.cells_in(column) * behind;
      rows[row] += *tally == 0 ? '.' : *tally == cells ? '#' : '+';
    }
  }
  return rows;
}

void ChunkMap::print(std::string_view indent, const std::vector<std::string>& names) const {
  const auto drawn = [](char c) {
    return c == '#' ? glyph("█", "#") : c == '+' ? glyph("▒", "+") : glyph("·", ".");
  };
  for (const std::string& row : rows()) {
    std::string line(indent);
    for (const char c : row) line += drawn(c);
    print_truncated(line);
  }
  const auto name = [&](const Side& side) {
    const bool is_named = side.axis < names.size() && !names[side.axis].empty();
    return is_named ? names[side.axis] : fmt::format("axis {}", side.axis);
  };
  print_truncated(fmt::format(
      "{}{} all  {} some  {} none   {}{} across", indent, drawn('#'), drawn('+'), drawn('.'),
      down_.axis < counts_.size() ? name(down_) + " down, " : "", name(across_)));
}

}  // namespace blazarr::cli
