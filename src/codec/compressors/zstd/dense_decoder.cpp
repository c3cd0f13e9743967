#include "codec/compressors/zstd/dense_decoder.h"

#include <zstd.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "codec/compressors/contexts.h"
#include "codec/compressors/zstd/block.h"
#include "codec/compressors/zstd/checksum.h"
#include "codec/compressors/zstd/processor.h"
#include "codec/compressors/zstd/sequence_decoder.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"

namespace blazarr::zstd {
namespace {

// A smaller frame has too few sequences to pay for our tables.
constexpr std::size_t kMinFrameSize = 2 * kKiB;
constexpr std::size_t kMaxLiteralsHeaderSize = 5;

// The size of the literals section that starts a compressed block (RFC 8878, 3.1.1.3.1.1).
std::size_t literals_section_size(ByteSpan block) {
  std::uint64_t header = 0;
  copy_bytes(block.first(std::min(block.size(), kMaxLiteralsHeaderSize)),
             reinterpret_cast<std::byte*>(&header));
  const auto type = static_cast<LiteralsType>(header & 3);
  const unsigned format = header >> 2 & 3;
  const auto field = [&](unsigned at, unsigned bits) { return header >> at & ((1U << bits) - 1); };
  if (type >= LiteralsType::kCoded) {
    const unsigned bits = format < 2 ? 10 : 6 + 4 * format;
    return (4 + 2 * bits) / 8 + field(4 + bits, bits);
  }
  const std::size_t header_size = format % 2 == 0 ? 1 : 2 + format / 2;
  if (type == LiteralsType::kRepeated) return header_size + 1;
  return header_size + (header_size == 1 ? field(3, 5) : field(4, 8 * header_size - 4));
}

// libzstd's Huffman decoder is not exported, so it is given a frame whose blocks have the same
// literals and no sequences.
class LiteralsDecoder {
 public:
  explicit LiteralsDecoder(std::size_t max_block_size)
      : block_(block_memory_.reserve(max_block_size + 1)),
        literals_(literals_memory_.reserve(max_block_size + SequenceDecoder::kLiteralsMargin)
                      .first(max_block_size)) {
    // The magic number, no options, and a window of one block.
    constexpr std::array<std::uint8_t, 6> kHeader = {0x28, 0xb5, 0x2f, 0xfd, 0, 7 << 3};
    ZSTD_decompressBegin(context_->get());
    feed(std::as_bytes(std::span(kHeader)).first(5));
    feed(std::as_bytes(std::span(kHeader)).last(1));
  }

  // Valid until the next call.
  ByteSpan decode(ByteSpan section) {
    copy_bytes(section, block_.data());
    block_[section.size()] = std::byte{0};
    feed(BlockHeader{.type = BlockType::kCompressed, .size = section.size() + 1}.bytes());
    return literals_.first(feed(block_.first(section.size() + 1)));
  }

 private:
  std::size_t feed(ByteSpan bytes) {
    const std::size_t size = ZSTD_decompressContinue(context_->get(), literals_.data(),
                                                     literals_.size(), bytes.data(), bytes.size());
    require(ZSTD_isError(size) == 0);
    return size;
  }

  Borrowed<ZstdDecoder> context_;
  Scratch block_memory_;
  Scratch literals_memory_;
  MutableByteSpan block_;
  MutableByteSpan literals_;
};

class Frame {
 public:
  explicit Frame(const CodecInput& encoded) : encoded_(encoded) {}

  // Reads the frame header, and judges by the first block. Call this before `decode`.
  bool is_dense(std::size_t decoded_size) {
    std::array<std::byte, SectionHeader::kMaxSize> buffer = {};
    const ByteSpan start =
        encoded_.fetch(0, std::span(buffer).first(ZSTD_FRAMEHEADERSIZE_MAX + BlockHeader::kSize +
                                                  kMaxLiteralsHeaderSize));
    if (ZSTD_getFrameHeader(&header_, start.data(), start.size()) != 0 ||
        header_.frameType != ZSTD_frame || header_.dictID != 0 ||
        (header_.frameContentSize != decoded_size &&
         header_.frameContentSize != ZSTD_CONTENTSIZE_UNKNOWN)) {
      return false;
    }
    block_ = BlockHeader::read(start.subspan(header_.headerSize));
    offset_ = header_.headerSize + BlockHeader::kSize;
    const std::size_t literals = literals_section_size(start.subspan(offset_));
    if (block_.type != BlockType::kCompressed || literals >= block_.size) return false;
    require(offset_ + block_.size <= encoded_.size());
    const auto section = std::span(buffer).first(std::min(buffer.size(), block_.size - literals));
    return SectionHeader::read(encoded_.fetch(offset_ + literals, section)).is_dense();
  }

  void decode(MutableByteSpan buffer, std::size_t enough) {
    const Borrowed<SequenceDecoder> sequences;
    LiteralsDecoder literals(header_.blockSizeMax);
    sequences->start_frame(buffer);
    for (;; checkpoint()) {
      const BlockHeader block = block_;
      const ByteSpan content = fetch_block();
      const std::size_t before = sequences->produced();
      if (block.type == BlockType::kRaw) {
        copy_bytes(content, sequences->claim(block.size).data());
      } else if (block.type == BlockType::kRepeated) {
        std::ranges::fill(sequences->claim(block.size), content[0]);
      } else {
        const std::size_t split = literals_section_size(content);
        require(block.type == BlockType::kCompressed && split < block.size &&
                block.size < header_.blockSizeMax);
        sequences->run_block(content.subspan(split), literals.decode(content.first(split)), enough);
      }
      require(sequences->produced() - before <= header_.blockSizeMax);
      if (sequences->produced() >= enough) return;
      if (block.is_last) break;
    }
    require(sequences->produced() == buffer.size());
    check_end(buffer);
  }

 private:
  // Returns the current block's content, and reads the next block's header.
  ByteSpan fetch_block() {
    constexpr std::size_t kMargin = SequenceDecoder::kSectionMargin;
    const std::size_t size = block_.stored_size();
    const std::size_t after = block_.is_last ? 0 : BlockHeader::kSize;
    require(size <= header_.blockSizeMax && offset_ + size + after <= encoded_.size());
    const std::optional<ByteSpan> whole = encoded_.in_memory();
    const ByteSpan bytes =
        whole ? whole->subspan(offset_)
              : encoded_.fetch(offset_ - kMargin, fetched_.reserve(kMargin + size + after))
                    .subspan(kMargin);
    offset_ += size + after;
    if (!block_.is_last) block_ = BlockHeader::read(bytes.subspan(size));
    return bytes.first(size);
  }

  void check_end(ByteSpan decoded) const {
    require(offset_ + (header_.checksumFlag != 0 ? kChecksumSize : 0) == encoded_.size());
    if (header_.checksumFlag == 0) return;
    std::array<std::byte, kChecksumSize> buffer = {};
    require(load_le<std::uint32_t>(encoded_.fetch(offset_, buffer).data()) == checksum_of(decoded));
  }

  const CodecInput& encoded_;
  ZSTD_frameHeader header_ = {};
  // The block that comes next, and where its content starts.
  BlockHeader block_;
  std::uint64_t offset_ = 0;
  Scratch fetched_;
};

}  // namespace

bool decode_if_dense(const CodecInput& encoded, MutableByteSpan buffer, std::size_t enough) {
  if (encoded.size() < kMinFrameSize || !has_fast_shifts()) return false;
  try {
    Frame frame(encoded);
    if (!frame.is_dense(buffer.size())) return false;
    frame.decode(buffer, enough < buffer.size() ? enough : SIZE_MAX);
    return true;
  } catch (const Declined&) {
    return false;
  }
}

}  // namespace blazarr::zstd
