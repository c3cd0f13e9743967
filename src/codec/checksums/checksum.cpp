// What the checksum codecs share, and the ones whose sum comes from a library or a kernel.
#include "codec/checksums/checksum.h"

#include <fmt/core.h>
#include <libdeflate.h>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "blazarr/errors.h"
#include "codec/builtin.h"
#include "codec/codec_settings.h"
#include "codec/device_stage.h"
#include "kernel/crc32c.h"

namespace blazarr {
namespace {

constexpr std::size_t kChecksumSize = sizeof(std::uint32_t);

class Checksum final : public Codec, public StoredChecksum {
 public:
  Checksum(const ChunkFormat& decoded, ChecksumFunction function, ChecksumLocation location,
           Json configuration)
      : is_fixed_size_(decoded.size.has_value()),
        max_size_(saturating_add(decoded.size.value_or(decoded.max_size), kChecksumSize)),
        function_(std::move(function)),
        at_start_(location == ChecksumLocation::kStart),
        configuration_(std::move(configuration)) {}

  ChunkFormat encoded_format() const override {
    return is_fixed_size_ ? ChunkFormat::exactly(max_size_) : ChunkFormat::at_most(max_size_);
  }

  Json configuration() const override { return configuration_; }

  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const override {
    const MutableByteSpan buffer = out.reserve(decoded.size() + kChecksumSize);
    copy_bytes(decoded, payload_of(buffer).data());
    store_le(checksum_of(buffer), function_(decoded));
    return buffer;
  }

  ByteSpan decode(CodecInput& encoded, CodecOutput& /*out*/) const override {
    const ByteSpan bytes = encoded.all();
    if (bytes.size() < kChecksumSize) {
      throw CorruptChunkError("the data is too short to hold a checksum");
    }
    const auto stored = load_le<std::uint32_t>(checksum_of(bytes));
    const std::uint32_t computed = function_(payload_of(bytes));
    if (stored != computed) {
      throw CorruptChunkError(
          fmt::format("the stored checksum is {:08x}, but the data's is {:08x}", stored, computed));
    }
    return payload_of(bytes);
  }

 private:
  template <class Byte>
  std::span<Byte> payload_of(std::span<Byte> bytes) const {
    return bytes.subspan(at_start_ ? kChecksumSize : 0, bytes.size() - kChecksumSize);
  }

  template <class Byte>
  Byte* checksum_of(std::span<Byte> bytes) const {
    return at_start_ ? bytes.data() : bytes.last(kChecksumSize).data();
  }

  bool is_fixed_size_;
  std::uint64_t max_size_;
  ChecksumFunction function_;
  bool at_start_;
  Json configuration_;
};

// For the codecs whose `location` setting can move the checksum from its usual place.
std::unique_ptr<Codec> make_movable_checksum(const CodecContext& context, ChecksumFunction function,
                                             ChecksumLocation usual) {
  const auto location = static_cast<ChecksumLocation>(
      CodecSettings(context).choice("location", {"start", "end"}, static_cast<std::size_t>(usual)));
  // Older numcodecs has no such setting, so it is written only where it changes something.
  Json configuration = Json::object();
  if (location != usual) {
    configuration.set("location", location == ChecksumLocation::kStart ? "start" : "end");
  }
  return make_checksum(context, std::move(function), location, std::move(configuration));
}

}  // namespace

std::unique_ptr<Codec> make_checksum(const CodecContext& context, ChecksumFunction function,
                                     ChecksumLocation location, Json configuration) {
  return std::make_unique<Checksum>(context.decoded, std::move(function), location,
                                    std::move(configuration));
}

std::unique_ptr<Codec> make_adler32(const CodecContext& context) {
  const auto adler32 = [](ByteSpan bytes) {
    return libdeflate_adler32(1, bytes.data(), bytes.size());
  };
  return make_movable_checksum(context, adler32, ChecksumLocation::kStart);
}

std::unique_ptr<Codec> make_crc32(const CodecContext& context) {
  const auto crc32 = [](ByteSpan bytes) { return libdeflate_crc32(0, bytes.data(), bytes.size()); };
  return make_movable_checksum(context, crc32, ChecksumLocation::kStart);
}

std::unique_ptr<Codec> make_crc32c(const CodecContext& context) {
  return make_checksum(context, crc32c, ChecksumLocation::kEnd);
}

std::unique_ptr<Codec> make_numcodecs_crc32c(const CodecContext& context) {
  return make_movable_checksum(context, crc32c, ChecksumLocation::kEnd);
}

}  // namespace blazarr
