// Bytes that wait to be uploaded. A request needs its size first, and may be sent more than once.
#pragma once

#include <memory>

#include "runtime/budget.h"
#include "runtime/buffer.h"
#include "store/http/message.h"
#include "store/local/spool.h"

namespace blazarr::remote {

// Up to `capacity` bytes. They are in memory up to `memory_limit`, and beyond that if the budget
// has room. Otherwise they are in a temporary file without a name.
class UploadBuffer {
 public:
  UploadBuffer(std::uint64_t capacity, std::uint64_t memory_limit)
      : capacity_(capacity), memory_limit_(memory_limit) {}

  // Raises the limit to the capacity, if the budget has room.
  bool try_reserve();

  std::uint64_t size() const { return size_; }
  bool is_full() const { return size_ == capacity_; }
  // These take as much of `bytes` as fits, and return the rest.
  ByteSpan append(ByteSpan bytes);
  ByteSpan rewrite_start(ByteSpan bytes);
  // Empties the buffer, and keeps its memory for the next bytes.
  void clear();
  // The body refers to this buffer, which must outlive it.
  Body body() const;

 private:
  std::uint64_t capacity_;
  std::uint64_t memory_limit_;
  std::optional<Reservation> reservation_;
  std::uint64_t size_ = 0;
  Buffer<std::byte> memory_;
  std::unique_ptr<SpooledValue> file_;
};

// The bytes of the buffers, one after another. The body refers to them.
Body joined_body(std::span<const std::unique_ptr<UploadBuffer>> buffers);

}  // namespace blazarr::remote
