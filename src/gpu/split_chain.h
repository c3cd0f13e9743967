// Divides a codec chain between a GPU and the CPU.
#pragma once

#include "codec/chain.h"
#include "codec/device_stage.h"

namespace blazarr {

// A GPU runs a shuffle, a compressor or both, and the CPU runs any checksums that follow.
struct SplitChain {
  // Nothing if the CPU is to do it all.
  static std::optional<SplitChain> of(const CodecChain& chain, device::Direction direction,
                                      GpuDecode choice);

  std::size_t shuffle_width = 1;
  // Either both of these are set, or neither is.
  const DeviceCompressor* compressor = nullptr;
  std::optional<device::Format> format = {};
  std::size_t first_host_stage = 0;
};

// Whether a stored chunk is the decoded one, byte for byte.
bool stores_chunks_as_they_are(const CodecChain& chain);

}  // namespace blazarr
