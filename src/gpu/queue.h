#pragma once

#include <vector>

#include "gpu/memory.h"

namespace blazarr::device {

// A stream, and the memory that its work uses. Both are borrowed, and go back only once that work
// has ended, however the caller leaves.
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
  // The same for any bytes, which the caller need not keep.
  std::byte* send(ByteSpan bytes);
  // Queues a copy into new pinned memory.
  ByteSpan download(const std::byte* from, std::size_t size);

 private:
  int device_;
  std::unique_ptr<Stream> stream_;
  std::vector<Block> blocks_;
};

// Also frees what their managers hold.
void free_idle_streams();

}  // namespace blazarr::device
