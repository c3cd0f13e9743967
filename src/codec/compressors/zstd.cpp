// Zstandard (RFC 8878). A chunk may hold several frames, with or without their sizes.

#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>

#include "blazarr/errors.h"
#include "codec/builtin.h"
#include "codec/chain.h"
#include "codec/codec_settings.h"
#include "codec/compressors/compressor.h"
#include "codec/compressors/contexts.h"
#include "codec/compressors/zstd_frame.h"
#include "codec/device_stage.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"

namespace blazarr {
namespace {

constexpr std::size_t kMaxBlockSize = ZSTD_BLOCKSIZE_MAX;
// A chunk is encoded in steps, with a checkpoint after each. Within a step, libzstd cuts blocks
// where the data changes. Data that hardly shrinks it cuts into tiny blocks, which doubles the time
// and saves nothing, so such data gets short steps.
constexpr std::size_t kShortStep = 256 * kKiB;
constexpr std::size_t kLongStep = 8 * kMiB;
// High levels take hundreds of MiB, which no thread should keep.
constexpr std::size_t kMaxKeptEncoder = 32 * kMiB;

bool is_buffer_too_small(std::size_t result) {
  return ZSTD_getErrorCode(result) == ZSTD_error_dstSize_tooSmall;
}

template <class Failure>
std::size_t checked(std::size_t result) {
  if (ZSTD_isError(result) == 0) return result;
  if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) throw std::bad_alloc();
  throw Failure(ZSTD_getErrorName(result));
}

// Whether the blocks from `offset` on end exactly where the input does.
bool blocks_fill_input(const CodecInput& encoded, std::uint64_t offset) {
  std::array<std::byte, zstd::BlockHeader::kSize> buffer = {};
  while (offset + buffer.size() <= encoded.size()) {
    checkpoint();
    const auto block = zstd::BlockHeader::read(encoded.fetch(offset, buffer));
    offset += buffer.size() + block.stored_size;
    if (block.is_last) return offset == encoded.size();
  }
  return false;
}

// Whether the input is one whole frame that declares `size` bytes and has no checksum, so that
// nothing is left to verify by decoding it to the end.
bool may_stop_early(const CodecInput& encoded, std::uint64_t size) {
  std::array<std::byte, zstd::FrameHeader::kMaxSize> buffer = {};
  if (encoded.size() < buffer.size()) return false;
  const auto header = zstd::FrameHeader::read(encoded.fetch(0, buffer));
  return header && !header->has_checksum && header->content_size == size &&
         blocks_fill_input(encoded, header->size);
}

// Our buffers stay where they are between calls, so libzstd need keep no copy of its window. Saying
// so takes its unstable API, which is safe only in a library that is linked statically.
#ifdef ZSTD_STATIC_LINKING_ONLY
void promise_stable_buffer(ZSTD_CCtx* encoder) {
  checked<Error>(ZSTD_CCtx_setParameter(encoder, ZSTD_c_stableInBuffer, 1));
}

void promise_stable_buffer(ZSTD_DCtx* decoder) {
  checked<Error>(ZSTD_DCtx_setParameter(decoder, ZSTD_d_stableOutBuffer, 1));
}
#else
void promise_stable_buffer(const void* /*context*/) {}
#endif

bool is_streamed(const CodecInput& encoded) {
  return encoded.size() >= kStreamedInputSize && !encoded.in_memory();
}

void encode_in_pieces(ZSTD_CCtx* encoder, ByteSpan decoded, ZSTD_outBuffer& out) {
  promise_stable_buffer(encoder);
  checked<Error>(ZSTD_CCtx_setPledgedSrcSize(encoder, decoded.size()));
  ZSTD_inBuffer in = {.src = decoded.data(), .size = kShortStep, .pos = 0};
  while (in.size < decoded.size()) {
    checked<Error>(ZSTD_compressStream2(encoder, &out, &in, ZSTD_e_continue));
    checkpoint();
    const bool hardly_shrinks = out.pos > in.size / 5 * 4;
    in.size += hardly_shrinks ? kShortStep : kLongStep;
  }
  in.size = decoded.size();
  if (checked<Error>(ZSTD_compressStream2(encoder, &out, &in, ZSTD_e_end)) != 0) {
    throw Error("the frame is larger than zstd's own bound");
  }
}

class Zstd final : public Compressor, public DeviceCompressor {
 public:
  Zstd(const CodecContext& context, const CodecSettings& settings)
      : Compressor(context),
        // zstd clamps the level, so existing arrays may have any value.
        level_(static_cast<int>(
            context.creating ? settings.integer("level", ZSTD_minCLevel(), ZSTD_maxCLevel(), 0)
                             : settings.integer("level", INT32_MIN, INT32_MAX, 0))),
        is_v2_(context.zarr_format == 2),
        checksum_(settings.flag("checksum", is_v2_ || context.creating)),
        promises_checksum_(settings.flag("checksum", false)) {}

  Json configuration() const override {
    Json settings = Json::object({{"level", level_}});
    // TensorStore refuses this key in v2, though it verifies a frame's checksum.
    if (!is_v2_) settings.set("checksum", checksum_);
    return settings;
  }

  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const override {
    const MutableByteSpan room = out.reserve(ZSTD_compressBound(decoded.size()));
    const Borrowed<ZstdEncoder> borrowed;
    ZSTD_CCtx* encoder = borrowed->get();
    ZSTD_CCtx_reset(encoder, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(encoder, ZSTD_c_compressionLevel, level_);
    ZSTD_CCtx_setParameter(encoder, ZSTD_c_checksumFlag, checksum_ ? 1 : 0);
    ZSTD_outBuffer frame = {.dst = room.data(), .size = room.size(), .pos = 0};
    if (decoded.size() > kShortStep) {
      encode_in_pieces(encoder, decoded, frame);
    } else {
      frame.pos = checked<Error>(
          ZSTD_compress2(encoder, room.data(), room.size(), decoded.data(), decoded.size()));
    }
    if (ZSTD_sizeof_CCtx(encoder) > kMaxKeptEncoder) *borrowed = ZstdEncoder();
    return room.first(frame.pos);
  }

  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override {
    if (encoded.size() == 0) throw_truncated();
    if (const auto& size = decoded_size(); size && is_streamed(encoded)) {
      return decode_blocks(encoded, out.reserve(*size), UINT64_MAX);
    }
    const ByteSpan frames = encoded.all();
    const Borrowed<ZstdDecoder> decoder;
    return decode_at_once(frames.size(), size_hint(frames), out,
                          [&](MutableByteSpan buffer) -> std::optional<std::size_t> {
                            const std::size_t result =
                                ZSTD_decompressDCtx(decoder->get(), buffer.data(), buffer.size(),
                                                    frames.data(), frames.size());
                            if (is_buffer_too_small(result)) return std::nullopt;
                            return checked<CorruptChunkError>(result);
                          });
  }

  ByteSpan decode_range(CodecInput& encoded, CodecOutput& out, ByteRange wanted,
                        std::uint64_t size) const override {
    // libzstd decodes whole blocks, so there is a gain only if the last one is not wanted.
    if (size > 0 && wanted.end() <= (size - 1) / kMaxBlockSize * kMaxBlockSize) {
      const bool streamed = is_streamed(encoded);
      MemoryInput loaded(streamed ? ByteSpan() : encoded.all());
      const CodecInput& input = streamed ? encoded : loaded;
      if (may_stop_early(input, size)) {
        const ByteSpan decoded = decode_blocks(input, out.reserve(size), wanted.end());
        if (decoded.size() < wanted.end()) throw_truncated();
        return decoded.subspan(wanted.offset, wanted.size);
      }
    }
    return Codec::decode_range(encoded, out, wanted, size);
  }

  // A GPU neither checks nor writes the checksum.
  std::optional<device::Format> device_format(device::Direction direction,
                                              GpuDecode choice) const override {
    const bool may_skip = choice == GpuDecode::kAlways &&
                          (direction == device::Direction::kDecode || !promises_checksum_);
    return !checksum_ || may_skip ? std::optional(device::Format::kZstd) : std::nullopt;
  }

  std::optional<ByteSpan> device_input(ByteSpan encoded, std::uint64_t size,
                                       GpuDecode choice) const override {
    return is_plain_zstd_frame(encoded, size, choice) ? std::optional(encoded) : std::nullopt;
  }

 private:
  std::optional<std::uint64_t> size_hint(ByteSpan frames) const {
    if (decoded_size()) return std::nullopt;
    const std::uint64_t size = ZSTD_getFrameContentSize(frames.data(), frames.size());
    return size < ZSTD_CONTENTSIZE_ERROR ? std::optional(size) : std::nullopt;
  }

  // Decodes straight into `buffer` until the input ends or `enough` bytes are there. Each fetch is
  // what the decoder asks for next, a block and the following header, so it copies nothing.
  ByteSpan decode_blocks(const CodecInput& encoded, MutableByteSpan buffer,
                         std::uint64_t enough) const {
    const Borrowed<ZstdDecoder> borrowed;
    ZSTD_DCtx* decoder = borrowed->get();
    ZSTD_DCtx_reset(decoder, ZSTD_reset_session_only);
    promise_stable_buffer(decoder);
    // As in a decode at once, any window is accepted.
    checked<Error>(ZSTD_DCtx_setParameter(decoder, ZSTD_d_windowLogMax,
                                          ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound));

    Scratch scratch;
    const MutableByteSpan fetched = scratch.reserve(kMaxBlockSize + zstd::BlockHeader::kSize);
    const std::size_t min_fetch = encoded.in_memory() ? 1 : 16 * kKiB;
    ZSTD_outBuffer out = {.dst = buffer.data(), .size = buffer.size(), .pos = 0};
    std::size_t asked = 0;
    for (std::uint64_t offset = 0; offset < encoded.size();) {
      checkpoint();
      const std::size_t size = std::min<std::uint64_t>(std::clamp(asked, min_fetch, fetched.size()),
                                                       encoded.size() - offset);
      ZSTD_inBuffer in = {
          .src = encoded.fetch(offset, fetched.first(size)).data(), .size = size, .pos = 0};
      while (in.pos < in.size) {
        asked = ZSTD_decompressStream(decoder, &out, &in);
        if (is_buffer_too_small(asked)) throw_too_long();
        checked<CorruptChunkError>(asked);
      }
      if (out.pos >= enough) return buffer.first(out.pos);
      offset += size;
    }
    if (asked != 0) throw_truncated();
    return buffer.first(out.pos);
  }

  int level_;
  bool is_v2_;
  bool checksum_;
  // Whether the metadata asks for a checksum, as opposed to our default.
  bool promises_checksum_;
};

}  // namespace

bool is_plain_zstd_frame(ByteSpan encoded, std::uint64_t size, GpuDecode choice) {
  const auto header = zstd::FrameHeader::read(encoded);
  return header && !header->has_dictionary &&
         (!header->has_checksum || choice == GpuDecode::kAlways) &&
         (header->content_size == size || header->content_size == ZSTD_CONTENTSIZE_UNKNOWN) &&
         ZSTD_findFrameCompressedSize(encoded.data(), encoded.size()) == encoded.size();
}

std::unique_ptr<Codec> make_zstd(const CodecContext& context) {
  return std::make_unique<Zstd>(context, CodecSettings(context));
}

}  // namespace blazarr
