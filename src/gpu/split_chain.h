#pragma once

#include "codec/chain.h"
#include "codec/device_stage.h"

namespace blazarr {

// A chain that a GPU has a part in: a shuffle, a compressor or both, which it runs, and then any
// checksums, which the CPU runs.
struct DeviceChain {
  // Nothing if the CPU is to do it all.
  static std::optional<DeviceChain> of(const CodecChain& chain, device::Direction direction,
                                       GpuDecode choice);

  std::size_t shuffle_width = 1;
  // Both or neither.
  const DeviceCompressor* compressor = nullptr;
  std::optional<device::Format> format = {};
  std::size_t first_host_stage = 0;
};

// Whether a stored chunk is the decoded one, byte for byte.
bool stores_chunks_as_they_are(const CodecChain& chain);

}  // namespace blazarr
