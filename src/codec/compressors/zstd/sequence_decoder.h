// Decodes and carries out the sequences of a zstd frame's blocks (RFC 8878, 3.1.1.3.2 to 3.1.1.5).
#pragma once

#include "codec/compressors/zstd/tables.h"

namespace blazarr::zstd {

// Any fault throws `Declined`, and the output may then hold anything.
class SequenceDecoder {
 public:
  // Short sequences run in bursts of up to this many, with the bounds checked once.
  static constexpr std::size_t kBurst = 256;
  // How many bytes must be readable before a section, and after the literals.
  static constexpr std::size_t kSectionMargin = 8;
  static constexpr std::size_t kLiteralsMargin = (kBurst + 1) * kShortCopy;

  void start_frame(MutableByteSpan output);
  std::size_t produced() const { return out_ - begin_; }

  // The next `size` bytes of the output, for the caller to fill.
  MutableByteSpan claim(std::size_t size);

  // May stop inside the block, once the frame has produced `enough`.
  void run_block(ByteSpan section, ByteSpan literals, std::size_t enough);

 private:
  void start_stream(ByteSpan stream);
  std::uint32_t take_bits(int count);
  std::uint32_t take_value(Field field);
  std::size_t run_short(std::size_t count);
  void run_any(bool is_last);
  void copy_literals(std::size_t size);

  Tables tables_;
  std::array<std::uint32_t, kFields.size()> states_;
  // The latest first.
  std::array<std::int32_t, 3> recent_offsets_;
  // A burst stores its offsets from the end downwards, so that the recent ones never move.
  std::array<std::int32_t, kBurst + 3> burst_offsets_;

  // The stream is read from its end.
  const std::byte* stream_;
  std::int64_t bits_left_;
  const std::byte* literals_;
  const std::byte* literals_end_;
  std::byte* begin_;
  std::byte* out_;
  std::byte* end_;
};

}  // namespace blazarr::zstd
