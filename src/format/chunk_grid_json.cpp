#include "format/chunk_grid_json.h"

#include <fmt/format.h>

#include "base/arithmetic.h"
#include "format/json_fields.h"

namespace blazarr {
namespace {

using Runs = std::vector<AxisGrid::Run>;

constexpr std::string_view kEdgesField = "chunk_shapes";

// Each item is an edge, or an edge and a count.
Runs parse_runs(const Json& edges) {
  Runs runs;
  for (const Json& item : as_list(edges, kEdgesField)) {
    const Json::Array* pair = item.if_array();
    if (pair != nullptr && pair->size() == 2) {
      runs.push_back({as_size((*pair)[0], kEdgesField, 1), as_size((*pair)[1], kEdgesField, 1)});
    } else {
      runs.push_back({as_size(item, kEdgesField, 1), 1});
    }
  }
  return runs;
}

// How much of `length` lies past the runs.
std::int64_t uncovered(const Runs& runs, std::int64_t length) {
  std::uint64_t covered = 0;
  for (const auto& [edge, count] : runs) {
    covered = saturating_add(covered, saturating_multiply(edge, count));
  }
  return std::cmp_less(covered, length) ? length - static_cast<std::int64_t>(covered) : 0;
}

AxisGrid parse_axis(const Json& edges, std::int64_t length) {
  if (edges.if_array() == nullptr) return AxisGrid(as_size(edges, kEdgesField, 1));
  const Runs runs = parse_runs(edges);
  if (uncovered(runs, length) > 0) {
    refuse_field(kEdgesField, fmt::format("edges that add up to {} or more", length), edges);
  }
  return runs.empty() ? AxisGrid(1) : AxisGrid(runs);
}

ChunkGrid parse_rectilinear(const Json& settings, const Shape& shape) {
  const std::string& kind = as_string(required_field(settings, "kind"), "kind");
  if (kind != "inline") refuse_unsupported("kind of rectilinear grid", kind);
  const Json::Array& axes =
      as_list_per_axis(required_field(settings, kEdgesField), kEdgesField, shape);
  ChunkGrid grid;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    grid.push_back(parse_axis(axes[axis], shape[axis]));
  }
  return grid;
}

}  // namespace

Shape parse_chunk_shape(const Json& edges, const Shape& shape, std::string_view field) {
  Shape chunk_shape;
  for (const Json& edge : as_list_per_axis(edges, field, shape)) {
    const std::int64_t least = shape[chunk_shape.size()] == 0 ? 0 : 1;
    chunk_shape.push_back(std::max<std::int64_t>(as_size(edge, field, least), 1));
  }
  return chunk_shape;
}

ChunkGrid parse_chunk_grid(const Json& grid, const Shape& shape) {
  const auto [name, settings] = as_extension(grid, "chunk_grid");
  if (name == "rectilinear") return parse_rectilinear(settings, shape);
  if (name != "regular") refuse_unsupported("chunk_grid", name);
  return regular_grid(
      parse_chunk_shape(required_field(settings, "chunk_shape"), shape, "chunk_shape"));
}

Json regular_grid_to_json(const Shape& chunk_shape) {
  return extension_to_json("regular", Json::object({{"chunk_shape", shape_to_json(chunk_shape)}}));
}

void extend_rectilinear_grid(Json& grid, const Shape& shape, const Shape& unit) {
  Json::Array& axes = *grid.find("configuration")->find(kEdgesField)->if_array();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (axes[axis].if_array() == nullptr) continue;
    const std::int64_t rest = uncovered(parse_runs(axes[axis]), shape[axis]);
    if (rest == 0) continue;
    axes[axis].if_array()->emplace_back(
        saturating_multiply(ceil_divide(rest, unit[axis]), unit[axis]));
  }
}

}  // namespace blazarr
