// Where the source of a copy has data. Elsewhere, a step has nothing to write.
#pragma once

#include "tools/scan/stored_chunks.h"

namespace blazarr {

struct Presence {
  std::shared_ptr<const StoredArray> source;
  std::shared_ptr<const StoredChunks> stored_chunks;
  // The numbers of the stored chunks in their grid, sorted, if `look_into_shards` found them.
  std::shared_ptr<const std::vector<std::int64_t>> chunks = {};

  bool is_dense() const { return !chunks && stored_chunks->is_dense(); }
  bool has_any(const Box& elements) const;

  // Reads the indexes of shards that are so large that their empty slots would take long to decode.
  void look_into_shards();
};

}  // namespace blazarr
