// Suggests the chunks and shards that suit a kind of access.
#pragma once

#include "blazarr/common.h"

namespace blazarr::cli {

struct ChunkAdvice {
  Shape chunks;
  // Empty unless there would be too many files without them.
  Shape shards;
};

// The advice is for reads that take the `free` axes whole, and one index of each other axis.
ChunkAdvice advise_chunks(const Shape& shape, const std::vector<bool>& free,
                          std::uint64_t item_size);

// Makes `edges` larger along the `chosen` axes and within `limits`, until it has about
// `elements`.
void grow_evenly(Shape& edges, const Shape& limits, const std::vector<bool>& chosen,
                 std::int64_t elements);

}  // namespace blazarr::cli
