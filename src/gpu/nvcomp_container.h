// Encodes or decodes one nvCOMP container. The input and output may be on the host or a device.
#pragma once

#include "gpu/queue.h"
#include "gpu/transfer.h"

namespace blazarr::device {

// The result of coding, which is on the device until it is copied.
class CodedContainer {
 public:
  // Decoding throws `CorruptChunkError` for damage, and for content of over `max_size` bytes.
  CodedContainer(int device, Format format, Direction direction, Placed<const std::byte> input,
                 std::size_t size, std::size_t max_size = SIZE_MAX);

  std::size_t size() const { return result_.size(); }
  void copy_to(Placed<std::byte> to) const { copy({result_.data(), queue_.device()}, to, size()); }

 private:
  Queue queue_;
  ByteSpan result_;
};

}  // namespace blazarr::device
