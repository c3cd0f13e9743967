#pragma once

#include "base/bytes.h"

namespace blazarr::zstd {

// Writes bits from the lowest up, and may overwrite the 8 bytes after them.
class BitWriter {
 public:
  static constexpr std::size_t kMaxUnflushed = 56;

  explicit BitWriter(std::byte* out) : out_(out) {}

  // `value` must fit in `count` bits.
  void add(std::uint64_t value, std::size_t count) {
    word_ |= value << used_;
    used_ += count;
  }

  void flush() {
    store_le(out_, word_);
    out_ += used_ / 8;
    word_ >>= used_ / 8 * 8;
    used_ %= 8;
  }

  // Returns the end of the bytes.
  std::byte* finish() {
    flush();
    return out_ + (used_ > 0 ? 1 : 0);
  }

  // For a stream that is read from its end, which a set bit marks.
  std::byte* finish_with_mark() {
    flush();
    add(1, 1);
    return finish();
  }

 private:
  std::byte* out_;
  std::uint64_t word_ = 0;
  std::size_t used_ = 0;
};

}  // namespace blazarr::zstd
