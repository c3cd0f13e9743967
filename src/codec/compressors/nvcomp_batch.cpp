// KvikIO's `nvcomp_batch`: one standard stream, which needs no GPU. With LZ4 the decoded size comes
// first, unless `has_header` is false. KvikIO 23.08 also put the size before the other formats.
#include <fmt/format.h>
#include <lz4.h>
#include <snappy.h>
#include <zstd_errors.h>

#include "base/bytes.h"
#include "blazarr/errors.h"
#include "codec/builtin.h"
#include "codec/codec_settings.h"
#include "codec/compressors/compressor.h"
#include "codec/compressors/contexts.h"
#include "codec/device_stage.h"
#include "runtime/scratch.h"

namespace blazarr {
namespace {

using device::Format;

constexpr std::size_t kSizeBytes = sizeof(std::uint32_t);
constexpr int kDeflateLevel = 1;

Format algorithm_of(const CodecSettings& settings) {
  if (settings.text("algorithm") == "gdeflate") {
    throw UnsupportedError("nvcomp_batch is not supported with the algorithm gdeflate");
  }
  static_assert(Format::kDeflate == Format{3});
  return static_cast<Format>(settings.choice("algorithm", {"lz4", "zstd", "snappy", "deflate"}));
}

bool has_header(const CodecContext& context) {
  const CodecSettings settings(context);
  const Json* const options = settings.find("options");
  const bool usual = settings.flag("has_header", true);
  if (options == nullptr) return usual;
  return CodecSettings({.decoded = context.decoded, .configuration = *options})
      .flag("has_header", usual);
}

std::size_t encode_stream(Format format, ByteSpan decoded, MutableByteSpan buffer) {
  const auto* const from = reinterpret_cast<const char*>(decoded.data());
  auto* const to = reinterpret_cast<char*>(buffer.data());
  std::size_t size = 0;
  if (format == Format::kLz4) {
    size = LZ4_compress_default(from, to, static_cast<int>(decoded.size()),
                                static_cast<int>(std::min<std::size_t>(buffer.size(), INT32_MAX)));
  } else if (format == Format::kZstd) {
    const Borrowed<ZstdEncoder> encoder;
    size = ZSTD_compressCCtx(encoder->get(), to, buffer.size(), from, decoded.size(), 0);
  } else if (format == Format::kSnappy) {
    snappy::RawCompress(from, decoded.size(), to, &size);
  } else {
    size = libdeflate_deflate_compress(DeflateEncoder(kDeflateLevel).get(), from, decoded.size(),
                                       to, buffer.size());
  }
  if (size == 0 || size > buffer.size()) throw Error("the stream is larger than its own bound");
  return size;
}

// Returns the decoded size, or nothing if the buffer may be too small.
std::optional<std::size_t> decode_stream(Format format, ByteSpan encoded, MutableByteSpan buffer) {
  const auto* const from = reinterpret_cast<const char*>(encoded.data());
  auto* const to = reinterpret_cast<char*>(buffer.data());
  std::size_t size = 0;
  if (format == Format::kLz4) {
    // LZ4 fails alike for a small buffer and for damage, but a byte decodes to at most 255.
    const int result =
        LZ4_decompress_safe(from, to, static_cast<int>(encoded.size()),
                            static_cast<int>(std::min<std::size_t>(buffer.size(), INT32_MAX)));
    if (result >= 0) return result;
    if (buffer.size() / 255 < encoded.size()) return std::nullopt;
  } else if (format == Format::kZstd) {
    const Borrowed<ZstdDecoder> decoder;
    size = ZSTD_decompressDCtx(decoder->get(), to, buffer.size(), from, encoded.size());
    if (ZSTD_isError(size) == 0) return size;
    if (ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall) return std::nullopt;
  } else if (format == Format::kDeflate) {
    const Borrowed<DeflateDecoder> decoder;
    const libdeflate_result result = libdeflate_deflate_decompress(
        decoder->get(), from, encoded.size(), to, buffer.size(), &size);
    if (result == LIBDEFLATE_SUCCESS) return size;
    if (result == LIBDEFLATE_INSUFFICIENT_SPACE) return std::nullopt;
  } else if (snappy::IsValidCompressedBuffer(from, encoded.size()) &&
             snappy::GetUncompressedLength(from, encoded.size(), &size)) {
    if (size > buffer.size()) return std::nullopt;
    if (snappy::RawUncompress(from, encoded.size(), to)) return size;
  }
  throw CorruptChunkError("the data is damaged or truncated");
}

class NvcompBatch final : public Compressor, public DeviceCompressor {
 public:
  explicit NvcompBatch(const CodecContext& context)
      : Compressor(context),
        format_(algorithm_of(CodecSettings(context))),
        has_header_(format_ == Format::kLz4 && has_header(context)),
        configuration_(context.configuration) {}

  Json configuration() const override { return configuration_; }

  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const override {
    check_fits("nvcomp_batch", decoded.size(), LZ4_MAX_INPUT_SIZE);
    // Snappy's bound is the loosest.
    const MutableByteSpan buffer =
        out.reserve(kSizeBytes + 64 + snappy::MaxCompressedLength(decoded.size()));
    store_le(buffer.data(), static_cast<std::uint32_t>(decoded.size()));
    const std::size_t start = has_header_ ? kSizeBytes : 0;
    return buffer.first(start + encode_stream(format_, decoded, buffer.subspan(start)));
  }

  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override {
    const ByteSpan bytes = encoded.all();
    if (bytes.empty() || bytes.size() > INT32_MAX) throw_truncated();
    if (has_header_) return decode_after_size(bytes, out);
    if (format_ != Format::kLz4 && may_start_with_size(bytes)) {
      try {
        return decode_after_size(bytes, out);
      } catch (const CorruptChunkError&) {  // NOLINT(bugprone-empty-catch): it was not a size
      }
    }
    return decode_bare(bytes, out);
  }

  // nvCOMP deflates at most 64 KiB as one bare stream.
  std::optional<Format> device_format(device::Direction direction,
                                      GpuDecode /*choice*/) const override {
    const bool can = direction == device::Direction::kDecode || format_ != Format::kDeflate;
    return can ? std::optional(format_) : std::nullopt;
  }

  std::optional<ByteSpan> device_input(ByteSpan encoded, std::uint64_t size,
                                       GpuDecode choice) const override {
    if (may_start_with_size(encoded) != has_header_) return std::nullopt;
    if (format_ == Format::kZstd && !is_plain_zstd_frame(encoded, size, choice))
      return std::nullopt;
    return encoded.subspan(has_header_ ? kSizeBytes : 0);
  }

  bool stores_size_first() const override { return has_header_; }

 private:
  bool may_start_with_size(ByteSpan bytes) const {
    if (bytes.size() <= kSizeBytes) return false;
    const std::uint64_t claim = load_le<std::uint32_t>(bytes.data());
    return claim == decoded_size().value_or(claim) && claim <= max_decoded_size();
  }

  ByteSpan decode_after_size(ByteSpan bytes, CodecOutput& out) const {
    if (bytes.size() <= kSizeBytes) throw_truncated();
    const ByteSpan decoded = decode_bare(bytes.subspan(kSizeBytes), out);
    const auto claim = load_le<std::uint32_t>(bytes.data());
    if (decoded.size() == claim) return decoded;
    throw CorruptChunkError(fmt::format("the header says {} bytes, not {}", claim, decoded.size()));
  }

  ByteSpan decode_bare(ByteSpan stream, CodecOutput& out) const {
    return decode_at_once(stream.size(), std::nullopt, out, [&](MutableByteSpan buffer) {
      const std::optional<std::size_t> size = decode_stream(format_, stream, buffer);
      if (!size && decoded_size()) {
        throw CorruptChunkError(
            fmt::format("the data is damaged, or holds more than {} bytes", buffer.size()));
      }
      return size;
    });
  }

  Format format_;
  bool has_header_;
  Json configuration_;
};

}  // namespace

std::unique_ptr<Codec> make_nvcomp_batch(const CodecContext& context) {
  return std::make_unique<NvcompBatch>(context);
}

}  // namespace blazarr
