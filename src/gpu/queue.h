// Work on a GPU, together with the memory that it needs.
#pragma once

#include <vector>

#include "gpu/memory.h"

namespace blazarr::device {

// A stream, and the memory that its work uses. Both come from pools, and go back only once the work
// has ended, even if the caller throws.
class Queue {
 public:
  explicit Queue(int device);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  int device() const { return device_; }
  Stream& stream() const { return *stream_; }

  // Uninitialized, and followed by `kCodingSlack` bytes.
  std::byte* take(Memory memory, std::size_t size);

  // Queues a copy of pinned bytes into new device memory.
  std::byte* upload(ByteSpan pinned);
  // As `upload`, for bytes that are not pinned. The caller need not keep them.
  std::byte* copy_and_upload(ByteSpan bytes);
  // Queues a copy into new pinned memory.
  ByteSpan download(const std::byte* from, std::size_t size);

 private:
  int device_;
  std::unique_ptr<Stream> stream_;
  std::vector<Block> blocks_;
};

}  // namespace blazarr::device
