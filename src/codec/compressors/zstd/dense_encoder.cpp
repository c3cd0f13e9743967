#include "codec/compressors/zstd/dense_encoder.h"

#include <zstd.h>

#include <algorithm>

#include "codec/compressors/zstd/checksum.h"
#include "codec/compressors/zstd/literals_encoder.h"
#include "codec/compressors/zstd/processor.h"
#include "codec/compressors/zstd/sequence_encoder.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"

namespace blazarr::zstd {
namespace {

// Looking at a smaller chunk would cost too much of its time whenever the answer is no.
constexpr std::size_t kLeastChunkSize = 128 * kKiB;
constexpr std::size_t kRange = MatchFinder::kMaxRange;
constexpr std::size_t kFrameHeaderSize = 10;
constexpr int kWindowLog = std::bit_width(MatchFinder::kMaxOffset);

// Matches that are near or long come from structure, of which libzstd makes more.
bool are_noise(std::span<const Repeat> repeats, ByteSpan chunk) {
  constexpr std::size_t kLeastRepeats = kRange / MatchFinder::kSpacing / 20;
  constexpr std::size_t kNear = 32 * MatchFinder::kElementSize;
  const auto are_few = [&](auto is_such) {
    return 12 * static_cast<std::size_t>(std::ranges::count_if(repeats, is_such)) <= repeats.size();
  };
  return repeats.size() >= kLeastRepeats && are_few([](Repeat r) { return r.offset <= kNear; }) &&
         are_few([&](Repeat r) { return (difference(&chunk[r.end], r.offset) & 0xffff) == 0; });
}

class FrameEncoder {
 public:
  explicit FrameEncoder(ByteSpan chunk) : chunk_(chunk) {
    finder_->start_frame(chunk);
    first_repeats_ = finder_->find(0, kRange);
  }

  bool is_dense() const { return are_noise(first_repeats_, chunk_); }

  ByteSpan encode(bool checksum, CodecOutput& output) {
    // A block ends up no larger than raw, but may first be written larger.
    const std::size_t blocks = chunk_.size() / kMaxBlockSize + 1;
    std::byte* const frame =
        output
            .reserve(kFrameHeaderSize + chunk_.size() + blocks * BlockHeader::kSize +
                     kLiteralsSectionMargin + SequenceEncoder::kMaxSectionSize)
            .data();
    std::byte* out = write_header(checksum, frame);
    const Borrowed<SequenceEncoder> sequences;
    std::size_t begin = 0;
    do {
      checkpoint();
      out = write_block(*sequences, begin, out);
      begin += kMaxBlockSize;
    } while (begin < chunk_.size());
    if (!checksum) return {frame, out};
    store_le(out, checksum_of(chunk_));
    return {frame, out + kChecksumSize};
  }

 private:
  // RFC 8878, 3.1.1.1.
  std::byte* write_header(bool checksum, std::byte* out) const {
    constexpr unsigned kSizeInFourBytes = 2 << 6;
    constexpr unsigned kHasChecksum = 1 << 2;
    store_le<std::uint32_t>(out, ZSTD_MAGICNUMBER);
    out[4] = static_cast<std::byte>(kSizeInFourBytes | (checksum ? kHasChecksum : 0));
    out[5] = static_cast<std::byte>((kWindowLog - 10) << 3);
    store_le(out + 6, static_cast<std::uint32_t>(chunk_.size()));
    return out + kFrameHeaderSize;
  }

  std::byte* write_block(SequenceEncoder& sequences, std::size_t begin, std::byte* out) {
    const std::size_t end = std::min(begin + kMaxBlockSize, chunk_.size());
    sequences.start_block(chunk_, begin, end);
    for (std::size_t at = begin; at < end; at += kRange) {
      sequences.add(at == 0 ? first_repeats_ : finder_->find(at, at + kRange));
    }
    std::byte* const content = out + BlockHeader::kSize;
    const std::size_t size =
        sequences.write_section(write_literals_section(sequences.finish_literals(), content)) -
        content;
    BlockHeader header = {end == chunk_.size(), BlockType::kCompressed, size};
    if (size >= end - begin) {
      header = {header.is_last, BlockType::kRaw, end - begin};
      copy_bytes(chunk_.subspan(begin, header.size), content);
    }
    copy_bytes(header.bytes(), out);
    return content + header.size;
  }

  ByteSpan chunk_;
  Borrowed<MatchFinder> finder_;
  std::span<const Repeat> first_repeats_;
};

}  // namespace

std::optional<ByteSpan> encode_if_dense(ByteSpan chunk, std::size_t element_size, bool checksum,
                                        CodecOutput& out) {
  if (element_size != MatchFinder::kElementSize || chunk.size() < kLeastChunkSize ||
      chunk.size() > UINT32_MAX || !has_fast_shifts()) {
    return std::nullopt;
  }
  FrameEncoder encoder(chunk);
  return encoder.is_dense() ? std::optional(encoder.encode(checksum, out)) : std::nullopt;
}

ByteSpan encode_as_dense(ByteSpan chunk, bool checksum, CodecOutput& out) {
  return FrameEncoder(chunk).encode(checksum, out);
}

}  // namespace blazarr::zstd
