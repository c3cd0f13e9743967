// Chooses the shape of a block: the part of an array that one task of a copy holds in memory.
#pragma once

#include "base/inline_vector.h"

namespace blazarr {

struct BlockConstraints {
  Shape shape;
  // A block is made of whole cells of this shape.
  Shape unit;
  // The cells of the other array. A block should cut few of them, because each is decoded once for
  // every block that it overlaps.
  Shape other;
  std::uint64_t max_elements = 0;
};

struct BlockShape {
  // The block's size in units. It is at least one unit, even if that is over the limit.
  Dims units;
  // The block's size in elements, clipped to the array.
  Shape edges;
  // How many blocks overlap a cell of the other array, on average.
  double repeats = 1;
};

// Returns a block that is as small as it can be without more repeats, so that many blocks are
// copied at once and stay in the CPU's caches.
BlockShape choose_block(const BlockConstraints& constraints);

// The layout of a scratch array that is written in blocks of `written`, one shard each, and then
// read in blocks of `read`.
struct IntermediateLayout {
  Shape chunks;
  Shape shards;
};

IntermediateLayout choose_intermediate_layout(const Shape& shape, const Shape& written,
                                              const Shape& read, std::uint64_t item_size,
                                              std::uint64_t max_chunk_bytes);

}  // namespace blazarr
