// What the compressors share: bounds on sizes, and decoding when the size is not known.
#pragma once

#include <optional>
#include <string_view>

#include "base/arithmetic.h"
#include "base/function_ref.h"
#include "blazarr/codec.h"

namespace blazarr {

// From this size, input that is still in the store is decoded piece by piece as it is read.
inline constexpr std::uint64_t kStreamedInputSize = 4 * kMiB;

// What one call of a streaming library did.
struct StreamProgress {
  std::size_t read = 0;
  std::size_t written = 0;
  bool finished = false;
};

// Makes one call of a streaming library. `rest` is all the unread input, and `piece` is the part of
// it to pass to this call.
using StreamStep =
    FunctionRef<StreamProgress(ByteSpan rest, ByteSpan piece, MutableByteSpan buffer)>;

// The chain adds the codec's name to every `CorruptChunkError` that a compressor throws.
class Compressor : public Codec {
 public:
  // The bound allows for what other encoders write: several frames, long headers, trailing bytes.
  ChunkFormat encoded_format() const final;

 protected:
  explicit Compressor(const CodecContext& context)
      : size_(context.decoded.size), max_size_(size_.value_or(context.decoded.max_size)) {}

  const std::optional<std::uint64_t>& decoded_size() const { return size_; }
  std::uint64_t max_decoded_size() const { return max_size_; }

  // Checks the decoded size that a header claims against the format, and against the most that
  // its `encoded_size` bytes can hold. After that it is safe to allocate.
  void check_claimed_size(std::uint64_t claim, std::uint64_t encoded_size,
                          std::uint64_t max_ratio) const;

  // For libraries that decode in one call. `attempt` returns the decoded size, or nothing to be
  // called again with a larger buffer. `hint` is a size from a header, which is not trusted.
  ByteSpan decode_at_once(std::uint64_t encoded_size, std::optional<std::uint64_t> hint,
                          CodecOutput& out,
                          FunctionRef<std::optional<std::size_t>(MutableByteSpan)> attempt) const;

  // For streaming libraries: these call `step` until it has finished.
  ByteSpan decode_in_steps(ByteSpan encoded, CodecOutput& out, StreamStep step) const;
  static ByteSpan encode_in_steps(ByteSpan decoded, CodecOutput& out, StreamStep step);

  [[noreturn]] void throw_too_long() const;

 private:
  std::uint64_t first_capacity(std::uint64_t encoded_size, std::optional<std::uint64_t> hint) const;
  std::uint64_t next_capacity(std::uint64_t capacity) const;

  std::optional<std::uint64_t> size_;
  std::uint64_t max_size_;
};

[[noreturn]] void throw_truncated();

// Throws `LimitError` if a chunk of `size` bytes is more than `codec` can hold.
void check_fits(std::string_view codec, std::uint64_t size, std::uint64_t most);

}  // namespace blazarr
