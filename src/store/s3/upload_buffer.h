// Bytes that wait to be uploaded. A request needs its size first, and may be sent more than once.
#pragma once

#include <memory>
#include <vector>

#include "runtime/trace.h"
#include "store/http/message.h"
#include "store/local/spool.h"

namespace blazarr::remote {

// The bytes are in memory up to a limit, and beyond that in a temporary file without a name.
class UploadBuffer {
 public:
  explicit UploadBuffer(std::uint64_t memory_limit) : memory_limit_(memory_limit) {}

  std::uint64_t size() const { return file_ ? file_->size() : memory_.size(); }
  void append(ByteSpan bytes);
  void rewrite_start(ByteSpan bytes);

  // The body refers to this buffer, which must outlive it.
  Body body(ByteRange range) const;

 private:
  std::uint64_t memory_limit_;
  std::vector<std::byte> memory_;
  trace::HeldBytes held_;
  std::unique_ptr<SpooledValue> file_;
};

}  // namespace blazarr::remote
