#include "codec/compressors/blosc/reader.h"

#include <blosc.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "blazarr/errors.h"
#include "codec/chain.h"
#include "codec/compressors/compressor.h"
#include "codec/compressors/contexts.h"
#include "kernel/lz4.h"
#include "kernel/shuffle.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"

namespace blazarr {
namespace {

using blosc::Format;
using blosc::kHeaderSize;
using blosc::kMaxStreams;
using blosc::kWordSize;

// One more read from a file costs about as much as copying this many bytes.
constexpr std::uint64_t kCostOfFetch = 8 * kKiB;

[[noreturn]] void throw_damaged_block() { throw CorruptChunkError("a block is damaged"); }

// The part of `range` that lies in `within`, counted from the start of `within`.
ByteRange part_in(ByteRange range, ByteRange within) {
  const std::uint64_t begin = std::clamp(range.offset, within.offset, within.end());
  const std::uint64_t end = std::clamp(range.end(), within.offset, within.end());
  return {.offset = begin - within.offset, .size = end - begin};
}

bool decode_zstd(ByteSpan from, MutableByteSpan to) {
  const Borrowed<ZstdDecoder> decoder;
  return ZSTD_decompressDCtx(decoder->get(), to.data(), to.size(), from.data(), from.size()) ==
         to.size();
}

bool decode_zlib(ByteSpan from, MutableByteSpan to) {
  const Borrowed<DeflateDecoder> decoder;
  return libdeflate_zlib_decompress(decoder->get(), from.data(), from.size(), to.data(), to.size(),
                                    nullptr) == LIBDEFLATE_SUCCESS;
}

}  // namespace

// Decodes parts of blocks on one thread.
class BloscReader::BlockReader {
 public:
  BlockReader(const BloscReader& frame, const CodecInput& encoded)
      : frame_(frame), encoded_(encoded), memory_(encoded.in_memory()) {}

  // Puts the bytes of `wanted` that lie in block `index` at their place in `to`.
  void read(std::uint64_t index, ByteRange wanted, std::byte* to) {
    const std::uint64_t start = index * frame_.block_size_;
    block_size_ = std::min(frame_.block_size_, frame_.decoded_size_ - start);
    locate_streams(index);
    const ByteRange part = part_in(wanted, {.offset = start, .size = block_size_});
    to += start + part.offset - wanted.offset;
    if (frame_.is_byte_shuffled_) {
      read_shuffled(part, to);
    } else if (frame_.is_bit_shuffled_ && blosc::can_bitshuffle(block_size_, frame_.type_size_)) {
      read_bit_shuffled(part, to);
    } else {
      read_unshuffled(part, to);
    }
  }

 private:
  void check_in_frame(ByteRange range) const {
    if (range.offset < kHeaderSize || range.end() > frame_.encoded_size_) {
      throw CorruptChunkError("a block lies outside the frame");
    }
  }

  // Returns the bytes in place if the input is in memory, and otherwise reads them into `buffer`.
  const std::byte* fetch(ByteRange range, std::byte* buffer) const {
    if (memory_) return memory_->data() + range.offset;
    return encoded_.fetch(range.offset, {buffer, range.size}).data();
  }

  ByteSpan fetch_compressed(ByteRange range) {
    return {fetch(range, memory_ ? nullptr : compressed_.reserve(range.size).data()), range.size};
  }

  std::uint64_t word_at(std::uint64_t offset) const {
    const ByteRange word = {.offset = offset, .size = kWordSize};
    check_in_frame(word);
    std::array<std::byte, kWordSize> buffer = {};
    return load_le<std::uint32_t>(fetch(word, buffer.data()));
  }

  void locate_streams(std::uint64_t index) {
    stream_count_ = block_size_ == frame_.block_size_ ? frame_.streams_ : 1;
    stream_size_ = block_size_ / stream_count_;
    std::uint64_t offset = word_at(kHeaderSize + index * kWordSize);
    for (ByteRange& stream : std::span(streams_).first(stream_count_)) {
      stream = {.offset = offset + kWordSize, .size = word_at(offset)};
      check_in_frame(stream);
      offset = stream.end();
    }
  }

  // Returns the decoded `part` of a stream: either in the input, or at its own offset in `buffer`,
  // which is large enough for the whole stream.
  const std::byte* read_stream(std::size_t index, ByteRange part, std::byte* buffer) {
    const ByteRange stored = streams_[index];
    if (stored.size == stream_size_) {
      return fetch({.offset = stored.offset + part.offset, .size = part.size},
                   buffer + part.offset);
    }
    bool decoded = false;
    if (frame_.format_ == Format::kLz4) {
      decoded = read_lz4(stored, {buffer, part.end()});
    } else {
      const auto decode = frame_.format_ == Format::kZstd ? decode_zstd : decode_zlib;
      decoded = decode(fetch_compressed(stored), {buffer, stream_size_});
    }
    if (!decoded) throw_damaged_block();
    return buffer + part.offset;
  }

  bool read_lz4(ByteRange stored, MutableByteSpan prefix) {
    if (prefix.size() == stream_size_) return decode_lz4(fetch_compressed(stored), prefix);
    // LZ4 takes at most one byte for each decoded byte, plus one in 255 for run lengths.
    stored.size = std::min(stored.size, prefix.size() + stream_size_ / 128 + 64);
    return decode_lz4_prefix(fetch_compressed(stored), prefix);
  }

  void read_unshuffled(ByteRange wanted, std::byte* to) {
    for (std::size_t i = 0; i < stream_count_; ++i) {
      const ByteRange part = part_in(wanted, {.offset = i * stream_size_, .size = stream_size_});
      if (part.size == 0) continue;
      std::byte* buffer = part.size == stream_size_ ? to : planes_.reserve(stream_size_).data();
      const std::byte* bytes = read_stream(i, part, buffer);
      if (bytes != to) std::memcpy(to, bytes, part.size);
      to += part.size;
    }
  }

  void read_bit_shuffled(ByteRange wanted, std::byte* to) {
    Scratch planes_memory;
    Scratch block_memory;
    const MutableByteSpan planes = planes_memory.reserve(block_size_);
    read_unshuffled({.size = block_size_}, planes.data());
    std::byte* const block =
        wanted.size == block_size_ ? to : block_memory.reserve(block_size_).data();
    const std::uint64_t left_over = block_size_ % frame_.type_size_;
    bitunshuffle(planes.data(), frame_.type_size_, block_size_ / frame_.type_size_, block);
    copy_bytes(planes.last(left_over), block + block_size_ - left_over);
    if (block != to) copy_bytes({block + wanted.offset, wanted.size}, to);
  }

  // The frame's type need not be the array's, so `wanted` may cut through elements.
  void read_shuffled(ByteRange wanted, std::byte* to) {
    const std::uint64_t width = frame_.type_size_;
    const std::uint64_t begin = wanted.offset / width * width;
    const std::uint64_t end = std::min(ceil_divide(wanted.end(), width) * width, block_size_);
    const ByteRange whole = {.offset = begin, .size = end - begin};
    if (whole == wanted) {
      read_elements(whole, to);
      return;
    }
    Scratch scratch;
    const MutableByteSpan elements = scratch.reserve(whole.size);
    read_elements(whole, elements.data());
    copy_bytes(elements.subspan(wanted.offset - begin, wanted.size), to);
  }

  // `wanted` is whole elements, and perhaps the bytes that are left over at the block's end.
  void read_elements(ByteRange wanted, std::byte* to) {
    const std::uint64_t width = frame_.type_size_;
    const ByteRange elements = {.offset = wanted.offset / width, .size = wanted.size / width};
    std::byte* buffer = planes_.reserve(block_size_).data();
    if (stream_count_ > 1) {
      std::array<const std::byte*, kMaxStreams> planes = {};
      for (std::size_t i = 0; i < width; ++i) {
        planes[i] = read_stream(i, elements, buffer + i * stream_size_);
      }
      unshuffle(std::span(planes).first(width), elements.size, to);
      return;
    }
    const std::uint64_t plane_size = block_size_ / width;
    const std::uint64_t left_over = wanted.size % width;
    const std::uint64_t needed = (width - 1) * plane_size + elements.end() + left_over;
    const std::byte* planes = read_stream(0, {.offset = 0, .size = needed}, buffer);
    unshuffle(planes + elements.offset, plane_size, width, elements.size, to);
    copy_bytes({planes + needed - left_over, left_over}, to + elements.size * width);
  }

  const BloscReader& frame_;
  const CodecInput& encoded_;
  std::optional<ByteSpan> memory_;
  Scratch compressed_;
  Scratch planes_;
  // These describe the block that is being read.
  std::uint64_t block_size_ = 0;
  std::uint64_t stream_count_ = 0;
  std::uint64_t stream_size_ = 0;
  std::array<ByteRange, kMaxStreams> streams_;
};

BloscReader::BloscReader(const CodecInput& encoded) {
  if (encoded.size() < kHeaderSize) throw_truncated();
  std::array<std::byte, kHeaderSize> buffer = {};
  const auto header = load_le<blosc::Header>(encoded.fetch(0, buffer).data());
  const unsigned flags = header.flags;
  type_size_ = header.type_size;
  decoded_size_ = header.decoded_size;
  block_size_ = header.block_size;
  encoded_size_ = header.encoded_size;
  format_ = static_cast<Format>(flags >> blosc::kFormatShift);
  is_plain_copy_ = (flags & BLOSC_MEMCPYED) != 0;
  is_byte_shuffled_ = (flags & BLOSC_DOSHUFFLE) != 0 && type_size_ > 1;
  is_bit_shuffled_ = (flags & BLOSC_DOBITSHUFFLE) != 0;

  if (header.version != BLOSC_VERSION_FORMAT || (flags & blosc::kReservedFlag) != 0 ||
      type_size_ == 0 ||
      (!is_plain_copy_ &&
       (format_ > Format::kZstd || header.format_version != blosc::kFormatVersion)) ||
      encoded_size_ < kHeaderSize || std::max(encoded_size_, decoded_size_) > INT32_MAX) {
    throw CorruptChunkError("the header is not that of a Blosc 1 frame");
  }
  if (encoded_size_ > encoded.size()) throw_truncated();
  if ((flags & blosc::kUnsplitFlag) == 0 && blosc::can_split(block_size_, type_size_)) {
    streams_ = type_size_;
  }
  if (decoded_size_ > 0) check_blocks();
}

void BloscReader::check_blocks() const {
  const bool fits =
      block_size_ > 0 &&
      block_size_ <= std::min<std::uint64_t>(decoded_size_, BLOSC_MAX_BLOCKSIZE) &&
      (is_plain_copy_ ? kHeaderSize + decoded_size_ == encoded_size_
                      : block_size_ % streams_ == 0 &&
                            kHeaderSize + ceil_divide(decoded_size_, block_size_) * kWordSize <=
                                encoded_size_);
  if (fits) return;
  throw CorruptChunkError(fmt::format("{} bytes in blocks of {} do not make a frame of {}",
                                      decoded_size_, block_size_, encoded_size_));
}

std::uint64_t BloscReader::max_ratio() const {
  // zstd stores a run of 128 KiB in 4 bytes. Deflate is the best of the others.
  return format_ == Format::kZstd ? 32768 : 1032;
}

ByteSpan BloscReader::decode(CodecInput& encoded, ByteRange wanted, CodecOutput& out) const {
  if (wanted.size == 0) return {};
  if (is_plain_copy_) return encoded.fetch(kHeaderSize + wanted.offset, out.reserve(wanted.size));
  if (format_ == Format::kBloscLz || format_ == Format::kSnappy) {
    return decode_with_library(encoded.all(), wanted, out);
  }
  const MutableByteSpan buffer = out.reserve(wanted.size);
  if (encoded.in_memory() || is_worth_fetching_in_pieces(wanted)) {
    decode_blocks(encoded, wanted, buffer.data());
  } else {
    decode_blocks(MemoryInput(encoded.all()), wanted, buffer.data());
  }
  return buffer;
}

bool BloscReader::is_worth_fetching_in_pieces(ByteRange wanted) const {
  const std::uint64_t fetches = ceil_divide(wanted.size, block_size_) * (1 + 2 * streams_);
  const std::uint64_t unwanted = encoded_size_ * (decoded_size_ - wanted.size) / decoded_size_;
  // Pieces of a large frame also stay in the cache, and are read by several threads.
  return fetches * kCostOfFetch < (encoded_size_ >= kStreamedInputSize ? encoded_size_ : unwanted);
}

void BloscReader::decode_blocks(const CodecInput& encoded, ByteRange wanted, std::byte* to) const {
  const std::uint64_t first = wanted.offset / block_size_;
  const auto count = static_cast<std::int64_t>(ceil_divide(wanted.end(), block_size_) - first);
  const auto read = [&](std::int64_t begin, std::int64_t end) {
    BlockReader reader(*this, encoded);
    for (std::int64_t i = begin; i < end; ++i) reader.read(first + i, wanted, to);
  };
  if (count == 1 || wanted.size < blosc::kParallelSize) {
    read(0, count);
    return;
  }
  const auto blocks_per_task =
      static_cast<std::int64_t>(ceil_divide(blosc::kTaskSize, block_size_));
  parallel_for(count, {.max_grain = blocks_per_task, .bytes_per_thread = 2 * block_size_}, read);
}

ByteSpan BloscReader::decode_with_library(ByteSpan frame, ByteRange wanted,
                                          CodecOutput& out) const {
  const bool by_items = wanted.size < decoded_size_ && wanted.offset % type_size_ == 0 &&
                        wanted.size % type_size_ == 0;
  const MutableByteSpan buffer = out.reserve(by_items ? wanted.size : decoded_size_);
  const int size = by_items
                       ? blosc_getitem(frame.data(), static_cast<int>(wanted.offset / type_size_),
                                       static_cast<int>(wanted.size / type_size_), buffer.data())
                       : blosc_decompress_ctx(frame.data(), buffer.data(), buffer.size(), 1);
  if (size == std::ssize(buffer))
    return by_items ? buffer : buffer.subspan(wanted.offset, wanted.size);
  if (format_ == Format::kSnappy && blosc_compname_to_compcode(BLOSC_SNAPPY_COMPNAME) < 0) {
    throw UnsupportedError("the system's c-blosc was built without snappy");
  }
  throw_damaged_block();
}

}  // namespace blazarr
