// Copies samples from the buffer into a batch.
#pragma once

#include "loader/shuffle_buffer.h"

namespace blazarr::loader {

// Takes the next `size` samples, on all cores.
LoaderBatch build_batch(const Tiling& tiling, ShuffleBuffer& buffer, std::int64_t size);

}  // namespace blazarr::loader
