// The shape of the block that a copy holds in memory at once.
#pragma once

#include "base/inline_vector.h"

namespace blazarr {

struct BlockRules {
  Shape shape;
  // A block is made of whole cells of this shape.
  Shape unit;
  // And cuts few of these, each of which is decoded once for every block that it is in.
  Shape other;
  std::uint64_t max_elements = 0;
};

struct BlockShape {
  // In units. It is one unit even if that is too large.
  Dims units;
  // In elements, within the array.
  Shape edges;
  // How many blocks a cell of the other shape is in, on average.
  double repeats = 1;
};

// As small as it can be without more repeats, so that many run side by side and stay in the caches.
BlockShape choose_block(const BlockRules& rules);

// The chunks and shards of an array that is written in blocks of `written`, a shard each, and then
// read in blocks of `read`.
struct Halfway {
  Shape chunks;
  Shape shards;
};

Halfway choose_halfway(const Shape& shape, const Shape& written, const Shape& read,
                       std::uint64_t item_size, std::uint64_t max_chunk_bytes);

}  // namespace blazarr
