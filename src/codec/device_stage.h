// What a built-in codec also derives from, if a GPU can have a part in a chain that holds it.
#pragma once

#include <optional>

#include "blazarr/runtime.h"
#include "codec/device_format.h"

namespace blazarr {

class DeviceCompressor {
 public:
  // Nothing if the CPU must do the work.
  virtual std::optional<device::Format> device_format(device::Direction direction,
                                                      GpuDecode choice) const = 0;

  // What the GPU decodes of a chunk of `size` bytes. Nothing for a form that is unusual or wrong.
  virtual std::optional<ByteSpan> device_input(ByteSpan encoded, std::uint64_t size,
                                               GpuDecode choice) const = 0;

  // Whether the decoded size, in four bytes, is stored before what the GPU encodes.
  virtual bool stores_size_first() const { return false; }

 protected:
  ~DeviceCompressor() = default;
};

class ByteShuffle {
 public:
  virtual std::size_t width() const = 0;

 protected:
  ~ByteShuffle() = default;
};

// It always runs on the CPU, and vouches for the bytes that a GPU then decodes.
class StoredChecksum {};

// Whether the bytes are one frame of zstd that a GPU may decode to `size` bytes.
bool is_plain_zstd_frame(ByteSpan encoded, std::uint64_t size, GpuDecode choice);

}  // namespace blazarr
