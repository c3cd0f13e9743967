// Chunk grids as metadata spells them.
#pragma once

#include <string_view>

#include "blazarr/json.h"
#include "format/chunk_grid.h"

namespace blazarr {

// Parses one edge for each axis of `shape`. An edge of 0, which old writers gave an empty axis,
// becomes 1.
Shape parse_chunk_shape(const Json& edges, const Shape& shape, std::string_view field);

// Parses a v3 `chunk_grid`, which must cover `shape`.
ChunkGrid parse_chunk_grid(const Json& grid, const Shape& shape);

Json regular_grid_to_json(const Shape& chunk_shape);

// Makes a valid grid cover `shape`. An axis whose listed chunks end too soon gets one more, with an
// edge that is a multiple of that axis's `unit`.
void extend_rectilinear_grid(Json& grid, const Shape& shape, const Shape& unit);

}  // namespace blazarr
