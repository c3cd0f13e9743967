#include "codec/compressors/compressor.h"

#include <fmt/format.h>

#include <algorithm>

#include "blazarr/errors.h"
#include "runtime/parallel.h"

namespace blazarr {
namespace {

// Short enough for a slow compressor to reach a checkpoint several times a second.
constexpr std::size_t kStepSize = 256 * kKiB;
constexpr std::uint64_t kMinCapacity = 64 * kKiB;

std::uint64_t max_encoded_size(std::uint64_t decoded_size) {
  return saturating_add(decoded_size, decoded_size / 4 + 64 * kKiB);
}

// `larger_size` gives the new size of a full buffer. Some decoders need output space even to find
// that their stream has ended, so a full buffer grows only after a step has written to `overflow`.
ByteSpan run_steps(ByteSpan input, CodecOutput& out, std::uint64_t first_size, StreamStep step,
                   FunctionRef<std::uint64_t(std::uint64_t)> larger_size) {
  MutableByteSpan buffer = out.reserve(first_size);
  for (std::size_t used = 0;;) {
    checkpoint();
    std::byte overflow = {};
    const std::size_t free = std::min(buffer.size() - used, kStepSize);
    const StreamProgress progress =
        step(input, input.first(std::min(input.size(), kStepSize)),
             free > 0 ? buffer.subspan(used, free) : std::span(&overflow, 1));
    if (progress.written > free) {
      buffer = out.grow(larger_size(used), used);
      buffer[used] = overflow;
    }
    input = input.subspan(progress.read);
    used += progress.written;
    if (progress.finished) return buffer.first(used);
    if (progress.read == 0 && progress.written == 0) throw_truncated();
  }
}

}  // namespace

ChunkFormat Compressor::encoded_format() const {
  return ChunkFormat::at_most(max_encoded_size(max_size_));
}

void Compressor::check_claimed_size(std::uint64_t claim, std::uint64_t encoded_size,
                                    std::uint64_t max_ratio) const {
  if (size_ && claim != *size_) {
    throw CorruptChunkError(fmt::format("the header says {} bytes, not {}", claim, *size_));
  }
  if (claim > max_size_) throw_too_long();
  if (claim > saturating_multiply(encoded_size, max_ratio)) {
    throw CorruptChunkError(
        fmt::format("the header says {} bytes, more than {} can hold", claim, encoded_size));
  }
}

ByteSpan Compressor::decode_at_once(
    std::uint64_t encoded_size, std::optional<std::uint64_t> hint, CodecOutput& out,
    FunctionRef<std::optional<std::size_t>(MutableByteSpan)> attempt) const {
  for (std::uint64_t size = first_capacity(encoded_size, hint);; size = next_capacity(size)) {
    const MutableByteSpan buffer = out.reserve(size);
    if (const auto used = attempt(buffer)) return buffer.first(*used);
    checkpoint();
  }
}

ByteSpan Compressor::decode_in_steps(ByteSpan encoded, CodecOutput& out, StreamStep step) const {
  return run_steps(encoded, out, first_capacity(encoded.size(), std::nullopt), step,
                   [this](std::uint64_t size) { return next_capacity(size); });
}

ByteSpan Compressor::encode_in_steps(ByteSpan decoded, CodecOutput& out, StreamStep step) {
  return run_steps(decoded, out, max_encoded_size(decoded.size()), step,
                   [](std::uint64_t size) { return 2 * size; });
}

void Compressor::throw_too_long() const {
  throw CorruptChunkError(fmt::format("the data decodes to more than {} bytes", max_size_));
}

std::uint64_t Compressor::first_capacity(std::uint64_t encoded_size,
                                         std::optional<std::uint64_t> hint) const {
  if (size_) return *size_;
  const auto times_input = [&](std::uint64_t ratio) {
    return std::min(max_size_, std::max(kMinCapacity, saturating_multiply(encoded_size, ratio)));
  };
  return hint ? std::min(*hint, times_input(64)) : times_input(4);
}

std::uint64_t Compressor::next_capacity(std::uint64_t capacity) const {
  if (capacity >= max_size_) throw_too_long();
  return std::min(max_size_, std::max(kMinCapacity, saturating_multiply(capacity, 2)));
}

void throw_truncated() { throw CorruptChunkError("the data is truncated"); }

void check_fits(std::string_view codec, std::uint64_t size, std::uint64_t most) {
  if (size <= most) return;
  throw LimitError(fmt::format("{} holds at most {} bytes, and a chunk has {}: use smaller chunks",
                               codec, most, size));
}

}  // namespace blazarr
