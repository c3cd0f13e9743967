// A codec's output for tests and fuzzers.
#pragma once

#include <vector>

#include "base/bytes.h"
#include "blazarr/codec.h"
#include "blazarr/errors.h"

namespace blazarr {

// Each reservation is a heap block of the exact size, so that a sanitizer sees any overrun.
class ExactOutput final : public CodecOutput {
 public:
  explicit ExactOutput(std::uint64_t limit = UINT64_MAX) : limit_(limit) {}

  MutableByteSpan reserve(std::uint64_t size) override { return grow(size, 0); }

  MutableByteSpan grow(std::uint64_t size, std::uint64_t used) override {
    if (size > limit_) throw CorruptChunkError("too large");
    std::vector<std::byte> larger(size);
    copy_bytes(std::span(bytes_).first(used), larger.data());
    bytes_ = std::move(larger);
    return bytes_;
  }

  StringPool& strings() override { return strings_; }

 private:
  StringPool strings_;
  std::uint64_t limit_;
  std::vector<std::byte> bytes_;
};

}  // namespace blazarr
