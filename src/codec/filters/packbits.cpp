// `numcodecs.packbits`: a byte that counts the padding bits, then eight booleans to a byte, the
// first in the highest bit.
#include <fmt/format.h>

#include <array>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "blazarr/errors.h"
#include "codec/builtin.h"
#include "codec/filters/element_filter.h"

namespace blazarr {
namespace {

constexpr std::uint64_t kBits = 8;
constexpr std::uint64_t kLowBitOfEachByte = 0x0101010101010101;
constexpr std::uint64_t kLowSevenOfEachByte = 0x7F7F7F7F7F7F7F7F;
// Multiplying by this moves bit 0 of byte i to bit 63 - i, and bit 7 - i to bit 7 of byte i.
constexpr std::uint64_t kDiagonal = 0x8040201008040201;

// Any byte but 0 is true.
std::byte pack(std::uint64_t booleans) {
  const std::uint64_t nonzero = ((booleans & kLowSevenOfEachByte) + kLowSevenOfEachByte) | booleans;
  return static_cast<std::byte>((((nonzero >> 7) & kLowBitOfEachByte) * kDiagonal) >> 56);
}

std::uint64_t unpack(std::byte bits) {
  return ((std::to_integer<std::uint64_t>(bits) * kDiagonal) >> 7) & kLowBitOfEachByte;
}

std::uint64_t packed_size(std::uint64_t count) { return 1 + ceil_divide(count, kBits); }

ChunkFormat packed_format(const ChunkFormat& decoded) {
  const std::uint64_t size = packed_size(decoded.max_size);
  if (!decoded.size) return ChunkFormat::at_most(size);
  std::string fill = decoded.fill_value;
  fill.resize(1);
  return ChunkFormat::array(DataType::of<std::uint8_t>(), {static_cast<std::int64_t>(size)}, fill);
}

class PackBits final : public Codec, public NarrowingCodec {
 public:
  explicit PackBits(const ChunkFormat& decoded)
      : encoded_format_(packed_format(decoded)),
        takes_bool_(decoded.dtype.kind() == DataType::Kind::kBool) {}

  ChunkFormat encoded_format() const override { return encoded_format_; }
  Json configuration() const override { return Json::object(); }

  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const override {
    const MutableByteSpan encoded = out.reserve(packed_size(decoded.size()));
    const std::size_t whole = decoded.size() / kBits;
    const ByteSpan rest = decoded.subspan(whole * kBits);
    encoded[0] = static_cast<std::byte>((kBits - rest.size()) % kBits);
    for (std::size_t i = 0; i < whole; ++i) {
      encoded[1 + i] = pack(load_le<std::uint64_t>(decoded.data() + i * kBits));
    }
    if (!rest.empty()) {
      std::array<std::byte, kBits> padded{};
      copy_bytes(rest, padded.data());
      encoded.back() = pack(load_le<std::uint64_t>(padded.data()));
    }
    return encoded;
  }

  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override {
    const ByteSpan bytes = encoded.all();
    if (bytes.empty()) throw CorruptChunkError("the chunk is empty");
    const ByteSpan bits = bytes.subspan(1);
    const auto padding = std::to_integer<std::uint64_t>(bytes[0]);
    if (padding >= kBits || padding > bits.size() * kBits) {
      throw CorruptChunkError(fmt::format("the chunk claims {} bits of padding", padding));
    }
    const MutableByteSpan decoded = out.reserve(bits.size() * kBits - padding);
    const std::size_t whole = decoded.size() / kBits;
    for (std::size_t i = 0; i < whole; ++i) store_le(decoded.data() + i * kBits, unpack(bits[i]));
    if (padding != 0) {
      const std::uint64_t last = unpack(bits.back());
      std::memcpy(decoded.data() + whole * kBits, &last, kBits - padding);
    }
    return decoded;
  }

  bool can_lose_values() const override { return !takes_bool_; }

  void check_encoded(ByteSpan decoded, ByteSpan /*encoded*/, IsPadding is_padding) const override {
    for (std::size_t at = 0; at < decoded.size(); ++at) {
      if (decoded[at] > std::byte{1} && !is_padding(at)) {
        throw ArgumentError("only 0 and 1 can be stored as bits");
      }
    }
  }

 private:
  ChunkFormat encoded_format_;
  bool takes_bool_;
};

}  // namespace

std::unique_ptr<Codec> make_packbits(const CodecContext& context) {
  require_fixed_size_elements(context);
  const DataType& dtype = context.decoded.dtype;
  // Format 2 reads any bytes as booleans, which would lose the values of a new array.
  if (dtype.kind() != DataType::Kind::kBool && (context.zarr_format != 2 || context.creating)) {
    throw MetadataError("the elements must be bool, not " + dtype.name());
  }
  return std::make_unique<PackBits>(context.decoded);
}

}  // namespace blazarr
