// Writes Blosc 1 frames.
#pragma once

#include "blazarr/codec.h"

namespace blazarr {

// The values are c-blosc's codes.
struct BloscSettings {
  int compressor = 0;
  int level = 0;
  int shuffle = 0;
  std::uint64_t type_size = 1;
  // 0 chooses a size automatically.
  std::uint64_t block_size = 0;
};

// `decoded` is no larger than BLOSC_MAX_BUFFERSIZE.
ByteSpan write_blosc_frame(ByteSpan decoded, const BloscSettings& settings, CodecOutput& out);

}  // namespace blazarr
