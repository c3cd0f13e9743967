// Codecs that store a 32-bit checksum, little-endian, before or after the bytes.
#include <fmt/format.h>
#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <bit>
#include <functional>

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

enum class ChecksumLocation : std::uint8_t { kStart, kEnd };

using ChecksumFunction = std::function<std::uint32_t(ByteSpan)>;

class Checksum final : public Codec, public StoredChecksum {
 public:
  Checksum(const ChunkFormat& decoded, ChecksumFunction function, ChecksumLocation location,
           Json configuration = Json::object())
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
  return std::make_unique<Checksum>(context.decoded, std::move(function), location,
                                    std::move(configuration));
}

// Fletcher's checksum as HDF5 computes it: over big-endian words, with an odd last byte padded.
std::uint32_t fletcher32(ByteSpan bytes) {
  // Reduces modulo 65535, except that multiples of 65535 other than zero give 65535.
  const auto reduce = [](std::uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 65535 + 1; };
  // A run has an even size, and is too short for the sums to overflow.
  constexpr std::size_t kRunSize = 1 << 20;
  std::uint64_t sum = 0;
  std::uint64_t sum_of_sums = 0;
  while (!bytes.empty()) {
    const ByteSpan run = bytes.first(std::min(bytes.size(), kRunSize));
    for (std::size_t i = 0; i < run.size(); i += 2) {
      const std::byte low = i + 1 < run.size() ? run[i + 1] : std::byte{0};
      sum += std::to_integer<std::uint64_t>(run[i]) << 8 | std::to_integer<std::uint64_t>(low);
      sum_of_sums += sum;
    }
    sum = reduce(sum);
    sum_of_sums = reduce(sum_of_sums);
    bytes = bytes.subspan(run.size());
  }
  return static_cast<std::uint32_t>(sum_of_sums << 16 | sum);
}

using Lookup3State = std::array<std::uint32_t, 3>;

// Adds up to twelve bytes, padded with zeros.
void absorb(Lookup3State& state, ByteSpan bytes) {
  Lookup3State words = {};
  copy_bytes(bytes, std::as_writable_bytes(std::span(words)).data());
  for (std::size_t i = 0; i < state.size(); ++i) state[i] += words[i];
}

void mix(Lookup3State& state) {
  const auto round = [](std::uint32_t& x, std::uint32_t y, std::uint32_t& z, int bits) {
    x = (x - z) ^ std::rotl(z, bits);
    z += y;
  };
  auto& [a, b, c] = state;
  round(a, b, c, 4);
  round(b, c, a, 6);
  round(c, a, b, 8);
  round(a, b, c, 16);
  round(b, c, a, 19);
  round(c, a, b, 4);
}

std::uint32_t final_mix(Lookup3State state) {
  std::size_t last = 1;
  for (const int bits : {14, 11, 25, 16, 4, 14, 24}) {
    const std::uint32_t previous = state[last];
    last = (last + 1) % state.size();
    state[last] = (state[last] ^ previous) - std::rotl(previous, bits);
  }
  return state[last];
}

// Bob Jenkins's lookup3 hash, in its little-endian form.
std::uint32_t lookup3(ByteSpan bytes, std::uint32_t seed) {
  const std::uint32_t start = 0xDEADBEEF + static_cast<std::uint32_t>(bytes.size()) + seed;
  if (bytes.empty()) return start;
  Lookup3State state = {start, start, start};
  for (; bytes.size() > sizeof(Lookup3State); bytes = bytes.subspan(sizeof(Lookup3State))) {
    absorb(state, bytes.first(sizeof(Lookup3State)));
    mix(state);
  }
  absorb(state, bytes);
  return final_mix(state);
}

}  // namespace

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
  return std::make_unique<Checksum>(context.decoded, crc32c, ChecksumLocation::kEnd);
}

std::unique_ptr<Codec> make_numcodecs_crc32c(const CodecContext& context) {
  return make_movable_checksum(context, crc32c, ChecksumLocation::kEnd);
}

std::unique_ptr<Codec> make_fletcher32(const CodecContext& context) {
  return std::make_unique<Checksum>(context.decoded, fletcher32, ChecksumLocation::kEnd);
}

std::unique_ptr<Codec> make_jenkins_lookup3(const CodecContext& context) {
  const CodecSettings settings(context);
  if (settings.find("prefix") != nullptr) {
    throw UnsupportedError("a prefix is not supported: numcodecs defines no JSON form for it");
  }
  const auto seed = static_cast<std::uint32_t>(settings.integer("initval", 0, UINT32_MAX, 0));
  return std::make_unique<Checksum>(
      context.decoded, [seed](ByteSpan bytes) { return lookup3(bytes, seed); },
      ChecksumLocation::kEnd, Json::object({{"initval", seed}, {"prefix", nullptr}}));
}

}  // namespace blazarr
