// What to fetch with the request that opens a chunk or a shard.
#pragma once

#include "base/arithmetic.h"
#include "blazarr/store.h"
#include "codec/chain.h"
#include "codec/shard_index.h"

namespace blazarr {

inline FirstRead first_read_of_chunk(const CodecChain& chain) {
  return {.part = FirstRead::Part::kWhole, .size = chain.max_stored_size()};
}

// A shard's index, and the data next to it up to `size` bytes in all.
inline FirstRead first_read_of_shard(const ShardFormat& format, std::uint64_t size = 0) {
  return {.part = format.index_first() ? FirstRead::Part::kStart : FirstRead::Part::kEnd,
          .size = std::max(size, format.index_size())};
}

}  // namespace blazarr
