// Extra base classes, through which built-in codecs tell src/gpu/ what a GPU can do for them.
#pragma once

#include <optional>

#include "blazarr/runtime.h"
#include "codec/device_format.h"

namespace blazarr {

// A compressor whose format a GPU may be able to encode or decode.
class DeviceCompressor {
 public:
  // Nothing if the CPU must do the work.
  virtual std::optional<device::Format> device_format(device::Direction direction,
                                                      GpuDecode choice) const = 0;

  // The part of `encoded` that the GPU decodes to `size` bytes. Nothing if the chunk is in an
  // unusual form or is damaged.
  virtual std::optional<ByteSpan> device_input(ByteSpan encoded, std::uint64_t size,
                                               GpuDecode choice) const = 0;

  // Whether the stored chunk has the decoded size, in four bytes, before what the GPU encodes.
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

// A checksum always runs on the CPU, where it verifies the bytes before a GPU decodes them.
class StoredChecksum {};

// Whether the bytes are one frame of zstd that a GPU may decode to `size` bytes.
bool is_plain_zstd_frame(ByteSpan encoded, std::uint64_t size, GpuDecode choice);

}  // namespace blazarr
