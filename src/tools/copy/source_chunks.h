// Tells where the source of a copy has stored chunks, so that a step can skip the rest.
#pragma once

#include "tools/scan/stored_chunks.h"

namespace blazarr {

struct SourceChunks {
  std::shared_ptr<const StoredArray> array;
  std::shared_ptr<const StoredChunks> stored_chunks;
  // The numbers of the stored chunks in their grid, sorted, if `read_shard_indexes` found them.
  std::shared_ptr<const std::vector<std::int64_t>> chunks = {};

  bool is_dense() const { return !chunks && stored_chunks->is_dense(); }
  bool has_any(const Box& elements) const;

  // Fills in `chunks` if the shards are so large that copying their empty slots would take long.
  void read_shard_indexes();
};

}  // namespace blazarr
