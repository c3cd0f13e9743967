// Deflate in the gzip (RFC 1952) or zlib (RFC 1950) wrapper. Some writers put one under the name of
// the other, and the first two bytes tell them apart, so either is read under either name.
#include <libdeflate.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "blazarr/errors.h"
#include "codec/builtin.h"
#include "codec/codec_settings.h"
#include "codec/compressors/compressor.h"
#include "codec/compressors/contexts.h"
#include "codec/device_stage.h"
#include "kernel/copy.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"

namespace blazarr {
namespace {

enum class Wrapper : std::uint8_t { kGzip, kZlib };

constexpr int kMaxLevel = 9;
// GDAL also takes libdeflate's levels.
constexpr int kMaxStoredLevel = 12;
// What zlib means by level -1.
constexpr int kZlibDefaultLevel = 6;

// Indexed by libdeflate's level, since it makes an encoder for one level.
using Encoders = std::array<std::optional<DeflateEncoder>, kMaxStoredLevel + 1>;

// Whether some page holds one number throughout, as where land is masked.
bool has_constant_page(ByteSpan bytes) {
  constexpr std::size_t kPage = 4 * kKiB;
  for (; bytes.size() >= kPage; bytes = bytes.subspan(kPage)) {
    if (is_filled_with(bytes.first(kPage), bytes.first(sizeof(double)))) return true;
  }
  return false;
}

// For each of zlib's levels, the fastest of libdeflate's that packs numbers about as tightly. Its
// levels of the same number store up to a quarter more.
constexpr std::array<int, kMaxLevel + 1> kLevels = {0, 2, 2, 5, 5, 6, 7, 7, 10, 10};
// Labels and sparse counts pack to under a tenth. Only a deeper search keeps up with zlib there.
constexpr std::array<int, kMaxLevel + 1> kLevelsIfSparse = {0, 2, 2, 5, 5, 6, 7, 8, 12, 12};
constexpr std::size_t kSparseRatio = 10;

int libdeflate_level(int level, ByteSpan decoded) {
  // Level 4 is enough, but for a block that starts out constant: there it gives up short matches.
  return kLevels[level] == 5 && !has_constant_page(decoded) ? 4 : kLevels[level];
}

bool is_gzip(ByteSpan bytes) { return text_of(bytes).starts_with("\x1f\x8b"); }

bool is_padding(ByteSpan bytes) {
  return std::ranges::all_of(bytes, [](std::byte byte) { return byte == std::byte{0}; });
}

// A gzip member ends with its decoded size, modulo 4 GiB.
std::optional<std::uint64_t> size_hint(ByteSpan members) {
  if (members.size() < 4 || !is_gzip(members)) return std::nullopt;
  return load_le<std::uint32_t>(members.last(4).data());
}

std::optional<std::size_t> decode_members(ByteSpan members, MutableByteSpan buffer) {
  const Borrowed<DeflateDecoder> decoder;
  const auto decode =
      is_gzip(members) ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex;
  for (std::size_t used = 0;;) {
    std::size_t read = 0;
    std::size_t written = 0;
    const libdeflate_result result =
        decode(decoder->get(), members.data(), members.size(), buffer.data() + used,
               buffer.size() - used, &read, &written);
    if (result == LIBDEFLATE_INSUFFICIENT_SPACE) return std::nullopt;
    if (result != LIBDEFLATE_SUCCESS) {
      throw CorruptChunkError("the data is damaged or truncated, or fails its checksum");
    }
    used += written;
    members = members.subspan(read);
    if (is_padding(members)) return used;
    checkpoint();
  }
}

// The deflate stream inside `member`. Nothing if the wrapper has optional fields, or if there seem
// to be more members.
std::optional<ByteSpan> bare_stream(ByteSpan member, std::uint64_t size) {
  const bool gzip = is_gzip(member);
  const std::size_t header = gzip ? 10 : 2;
  const std::size_t trailer = gzip ? 8 : 4;
  if (member.size() <= header + trailer) return std::nullopt;
  const auto byte = [&](std::size_t i) { return std::to_integer<unsigned>(member[i]); };
  const bool is_plain =
      gzip ? byte(2) == 8 && byte(3) == 0 && size_hint(member) == size
           : byte(0) % 16 == 8 && (byte(1) & 0x20U) == 0 && (byte(0) * 256 + byte(1)) % 31 == 0;
  if (!is_plain) return std::nullopt;
  return member.subspan(header, member.size() - header - trailer);
}

class Deflate final : public Compressor, public DeviceCompressor {
 public:
  Deflate(const CodecContext& context, Wrapper wrapper, int default_level)
      : Compressor(context),
        wrapper_(wrapper),
        level_(static_cast<int>(CodecSettings(context).integer(
            "level", -1, context.creating ? kMaxLevel : kMaxStoredLevel, default_level))) {
    level_ = level_ < 0 ? kZlibDefaultLevel : std::min(level_, kMaxLevel);
  }

  Json configuration() const override { return Json::object({{"level", level_}}); }

  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const override {
    const ByteSpan encoded = encode_at(libdeflate_level(level_, decoded), decoded, out);
    const bool is_sparse = encoded.size() < decoded.size() / kSparseRatio;
    if (!is_sparse || kLevelsIfSparse[level_] == kLevels[level_]) return encoded;
    checkpoint();
    return encode_at(kLevelsIfSparse[level_], decoded, out);
  }

  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override {
    const ByteSpan members = encoded.all();
    return decode_at_once(members.size(), size_hint(members), out,
                          [&](MutableByteSpan buffer) { return decode_members(members, buffer); });
  }

  std::optional<device::Format> device_format(device::Direction direction,
                                              GpuDecode /*choice*/) const override {
    if (direction == device::Direction::kDecode) return device::Format::kDeflate;
    return wrapper_ == Wrapper::kGzip ? std::optional(device::Format::kGzip) : std::nullopt;
  }

  std::optional<ByteSpan> device_input(ByteSpan encoded, std::uint64_t size,
                                       GpuDecode /*choice*/) const override {
    return bare_stream(encoded, size);
  }

 private:
  ByteSpan encode_at(int level, ByteSpan decoded, CodecOutput& out) const {
    const Borrowed<Encoders> encoders;
    std::optional<DeflateEncoder>& encoder = (*encoders)[level];
    if (!encoder) encoder.emplace(level);
    // gzip is the longer wrapper.
    const MutableByteSpan buffer =
        out.reserve(libdeflate_gzip_compress_bound(encoder->get(), decoded.size()));
    const auto compress =
        wrapper_ == Wrapper::kGzip ? libdeflate_gzip_compress : libdeflate_zlib_compress;
    const std::size_t size =
        compress(encoder->get(), decoded.data(), decoded.size(), buffer.data(), buffer.size());
    if (size == 0) throw Error("the stream is larger than libdeflate's own bound");
    return buffer.first(size);
  }

  Wrapper wrapper_;
  int level_;
};

}  // namespace

std::unique_ptr<Codec> make_gzip(const CodecContext& context) {
  return std::make_unique<Deflate>(context, Wrapper::kGzip, 5);
}

std::unique_ptr<Codec> make_numcodecs_gzip(const CodecContext& context) {
  return std::make_unique<Deflate>(context, Wrapper::kGzip, 1);
}

std::unique_ptr<Codec> make_zlib(const CodecContext& context) {
  return std::make_unique<Deflate>(context, Wrapper::kZlib, 1);
}

}  // namespace blazarr
