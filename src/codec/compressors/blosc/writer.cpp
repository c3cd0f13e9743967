// Writes the usual frames (LZ4 or zstd) just as c-blosc would, but
// reuses memory and contexts and has a faster shuffle. c-blosc writes the other frames.
#include "codec/compressors/blosc/writer.h"

#include <blosc.h>
#include <fmt/format.h>
#include <lz4.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "blazarr/errors.h"
#include "codec/compressors/blosc/layout.h"
#include "codec/compressors/contexts.h"
#include "kernel/shuffle.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"

namespace blazarr {
namespace {

using blosc::kHeaderSize;
using blosc::kWordSize;

bool splits(const BloscSettings& settings, std::uint64_t block_size) {
  return settings.compressor == BLOSC_LZ4 && blosc::can_split(block_size, settings.type_size);
}

// The size that c-blosc chooses, so that frames compress as well as its own.
std::uint64_t choose_block_size(const BloscSettings& settings, std::uint64_t size) {
  constexpr std::array<std::uint64_t, 9> kLz4KiB = {16, 32, 64, 128, 128, 256, 256, 256, 256};
  constexpr std::array<std::uint64_t, 9> kZstdKiB = {32, 64, 128, 256, 256, 512, 512, 512, 1024};
  std::uint64_t block = size;
  if (settings.block_size != 0) {
    block =
        std::clamp<std::uint64_t>(settings.block_size, blosc::kMinStreamSize, BLOSC_MAX_BLOCKSIZE);
  } else if (size >= 32 * kKiB) {
    block = (settings.compressor == BLOSC_LZ4 ? kLz4KiB : kZstdKiB)[settings.level - 1] * kKiB;
  }
  if (splits(settings, block)) {
    block = std::clamp(std::min(block, 256 * kKiB) * settings.type_size, 64 * kKiB, kMiB);
  }
  block = std::min(block, size);
  return block > settings.type_size ? block - block % settings.type_size : block;
}

// The compressed size, or 0 if it would be no smaller than `stream`.
std::size_t compress(ByteSpan stream, const BloscSettings& settings, std::byte* to) {
  std::size_t size = 0;
  if (settings.compressor == BLOSC_LZ4) {
    const auto length = static_cast<int>(stream.size());
    size = LZ4_compress_fast(reinterpret_cast<const char*>(stream.data()),
                             reinterpret_cast<char*>(to), length, length, 10 - settings.level);
  } else {
    const Borrowed<ZstdEncoder> encoder;
    const int level = settings.level < 9 ? 2 * settings.level - 1 : ZSTD_maxCLevel();
    size =
        ZSTD_compressCCtx(encoder->get(), to, stream.size(), stream.data(), stream.size(), level);
  }
  // zstd's error codes are huge numbers, so they give 0 too.
  return size < stream.size() ? size : 0;
}

class FrameWriter {
 public:
  FrameWriter(ByteSpan decoded, const BloscSettings& settings, CodecOutput& out)
      : decoded_(decoded),
        settings_(settings),
        block_size_(choose_block_size(settings, decoded.size())),
        block_count_(ceil_divide<std::uint64_t>(decoded.size(), block_size_)),
        streams_(splits(settings, block_size_) ? settings.type_size : 1),
        frame_(out.reserve(slot(0) + decoded.size() + block_count_ * streams_ * kWordSize)) {}

  ByteSpan write() {
    const bool in_parallel =
        decoded_.size() >= blosc::kParallelSize && block_count_ > 1 && has_idle_threads();
    if (in_parallel) fill_slots();
    std::uint64_t end = slot(0);
    for (std::uint64_t i = 0; i < block_count_; ++i) {
      checkpoint();
      const std::uint64_t size = in_parallel ? move_block(i, end) : write_block(i, end);
      store_le(table_entry(i), static_cast<std::uint32_t>(end));
      end += size;
    }
    if (end <= kHeaderSize + decoded_.size()) return finish(end, 0);
    copy_bytes(decoded_, &frame_[kHeaderSize]);
    return finish(kHeaderSize + decoded_.size(), BLOSC_MEMCPYED);
  }

 private:
  std::byte* table_entry(std::uint64_t index) const {
    return &frame_[kHeaderSize + index * kWordSize];
  }

  // A slot is where a block would start if no earlier block were compressed.
  std::uint64_t slot(std::uint64_t index) const {
    return kHeaderSize + block_count_ * kWordSize + index * (block_size_ + streams_ * kWordSize);
  }

  // Writes each block into its slot. The table holds the sizes until the blocks are moved.
  void fill_slots() const {
    const auto blocks_per_task =
        static_cast<std::int64_t>(ceil_divide(blosc::kTaskSize, block_size_));
    parallel_for(static_cast<std::int64_t>(block_count_),
                 {.max_grain = blocks_per_task, .bytes_per_thread = block_size_},
                 [this](std::int64_t begin, std::int64_t end) {
                   for (std::int64_t i = begin; i < end; ++i) {
                     store_le(table_entry(i), static_cast<std::uint32_t>(write_block(i, slot(i))));
                   }
                 });
  }

  // These two put a block at `offset` and return its size.

  std::uint64_t move_block(std::uint64_t index, std::uint64_t offset) const {
    const auto size = load_le<std::uint32_t>(table_entry(index));
    std::memmove(&frame_[offset], &frame_[slot(index)], size);
    return size;
  }

  std::uint64_t write_block(std::uint64_t index, std::uint64_t offset) const {
    const ByteSpan rest = decoded_.subspan(index * block_size_);
    Scratch scratch;
    const ByteSpan block =
        shuffled(rest.first(std::min<std::uint64_t>(rest.size(), block_size_)), scratch);
    const std::size_t stream_size = block.size() / (block.size() == block_size_ ? streams_ : 1);
    std::byte* to = &frame_[offset];
    for (std::size_t at = 0; at < block.size(); at += stream_size) {
      const ByteSpan stream = block.subspan(at, stream_size);
      std::size_t size = compress(stream, settings_, to + kWordSize);
      if (size == 0) {
        size = stream_size;
        copy_bytes(stream, to + kWordSize);
      }
      store_le(to, static_cast<std::uint32_t>(size));
      to += kWordSize + size;
    }
    return to - &frame_[offset];
  }

  ByteSpan shuffled(ByteSpan block, Scratch& scratch) const {
    const std::size_t width = settings_.type_size;
    const bool by_bits = settings_.shuffle == BLOSC_BITSHUFFLE;
    if (by_bits ? !blosc::can_bitshuffle(block.size(), width)
                : settings_.shuffle == BLOSC_NOSHUFFLE || width == 1)
      return block;
    const MutableByteSpan planes = scratch.reserve(block.size());
    const std::size_t left_over = block.size() % width;
    (by_bits ? bitshuffle : shuffle)(block.data(), width, block.size() / width, planes.data());
    copy_bytes(block.last(left_over), planes.last(left_over).data());
    return planes;
  }

  ByteSpan finish(std::uint64_t size, unsigned flags) const {
    const auto format =
        settings_.compressor == BLOSC_LZ4 ? blosc::Format::kLz4 : blosc::Format::kZstd;
    flags |= static_cast<unsigned>(format) << blosc::kFormatShift;
    if (settings_.shuffle == BLOSC_SHUFFLE) flags |= BLOSC_DOSHUFFLE;
    if (settings_.shuffle == BLOSC_BITSHUFFLE) flags |= BLOSC_DOBITSHUFFLE;
    if (!splits(settings_, block_size_)) flags |= blosc::kUnsplitFlag;
    store_le(frame_.data(),
             blosc::Header{.version = BLOSC_VERSION_FORMAT,
                           .format_version = blosc::kFormatVersion,
                           .flags = static_cast<std::uint8_t>(flags),
                           .type_size = static_cast<std::uint8_t>(settings_.type_size),
                           .decoded_size = static_cast<std::uint32_t>(decoded_.size()),
                           .block_size = static_cast<std::uint32_t>(block_size_),
                           .encoded_size = static_cast<std::uint32_t>(size)});
    return frame_.first(size);
  }

  ByteSpan decoded_;
  const BloscSettings& settings_;
  std::uint64_t block_size_;
  std::uint64_t block_count_;
  // The streams in a full block. A shorter last block has one.
  std::uint64_t streams_;
  MutableByteSpan frame_;
};

ByteSpan write_with_library(ByteSpan decoded, const BloscSettings& settings, CodecOutput& out) {
  const char* compressor = nullptr;
  blosc_compcode_to_compname(settings.compressor, &compressor);
  const MutableByteSpan buffer = out.reserve(decoded.size() + BLOSC_MAX_OVERHEAD);
  const int size = blosc_compress_ctx(settings.level, settings.shuffle, settings.type_size,
                                      decoded.size(), decoded.data(), buffer.data(), buffer.size(),
                                      compressor, settings.block_size, 1);
  if (size <= 0) throw Error(fmt::format("c-blosc failed with code {}", size));
  return buffer.first(size);
}

}  // namespace

ByteSpan write_blosc_frame(ByteSpan decoded, const BloscSettings& settings, CodecOutput& out) {
  const bool is_usual = (settings.compressor == BLOSC_LZ4 || settings.compressor == BLOSC_ZSTD) &&
                        settings.level > 0 &&
                        decoded.size() >= std::max(blosc::kMinStreamSize, settings.type_size);
  return is_usual ? FrameWriter(decoded, settings, out).write()
                  : write_with_library(decoded, settings, out);
}

}  // namespace blazarr
