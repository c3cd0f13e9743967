// `bitround` and `numcodecs.bitround`: round each number to `keepbits` significant bits, ties to
// even, so that the rest are zeros that compress well. Decoding changes nothing.
#include <algorithm>
#include <bit>
#include <limits>

#include "base/bytes.h"
#include "blazarr/errors.h"
#include "codec/builtin.h"
#include "codec/codec_settings.h"
#include "format/fill_value.h"
#include "kernel/byte_swap.h"
#include "kernel/convert.h"

namespace blazarr {
namespace {

using Kind = DataType::Kind;

enum class Variant : std::uint8_t { kZarr, kNumcodecs };

template <class Word>
Word low_bits(int count) {
  return static_cast<Word>((std::uint64_t{1} << count) - 1);
}

// What to add so that clearing the low `dropped` bits rounds to the nearest, ties to even.
template <class Word>
Word rounding_term(Word word, int dropped) {
  return static_cast<Word>(low_bits<Word>(dropped - 1) + ((word >> dropped) & 1));
}

// Rounds down where rounding up would pass `most`.
template <class Word>
Word round_magnitude(Word magnitude, int keepbits, Word most) {
  const int dropped = static_cast<int>(std::bit_width(magnitude)) - keepbits;
  if (dropped <= 0) return magnitude;
  const Word term = rounding_term(magnitude, dropped);
  const bool fits = magnitude <= most - term;
  return static_cast<Word>((fits ? magnitude + term : magnitude) & ~low_bits<Word>(dropped));
}

template <class Word, class Round>
void round_words(ByteSpan from, std::byte* to, Round round) {
  for (std::size_t at = 0; at < from.size(); at += sizeof(Word)) {
    store_le(to + at, static_cast<Word>(round(load_le<Word>(from.data() + at))));
  }
}

class BitRound final : public Codec {
 public:
  BitRound(const CodecContext& context, Variant variant)
      : format_(context.decoded),
        word_(part_type(format_.dtype)),
        swap_(format_.dtype, format_.dtype.with_byte_order(std::endian::native)),
        keepbits_(static_cast<int>(CodecSettings(context).integer(
            "keepbits", variant == Variant::kZarr && context.creating ? 1 : 0,
            std::numeric_limits<int>::max()))),
        variant_(variant) {
    // zarrs stores other types under the numcodecs name; numcodecs itself cannot.
    const bool floats_only =
        variant == Variant::kNumcodecs && (context.creating || context.zarr_format == 2);
    if (floats_only ? format_.dtype.kind() != Kind::kFloat : !is_supported(word_)) {
      throw MetadataError("cannot round elements of type " + format_.dtype.name());
    }
    if (!format_.size || *format_.size % word_.size() != 0) {
      throw MetadataError("cannot round bytes that are not whole elements");
    }
    if (floats_only && context.creating && keepbits_ > mantissa_bits()) {
      CodecSettings(context).refuse("keepbits", "at most " + std::to_string(mantissa_bits()));
    }
  }

  ChunkFormat encoded_format() const override { return format_; }
  Json configuration() const override { return Json::object({{"keepbits", keepbits_}}); }

  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const override {
    if (is_float(word_) && keepbits_ >= mantissa_bits()) return decoded;
    const MutableByteSpan encoded = out.reserve(decoded.size());
    if (swap_.changes_nothing()) {
      round(decoded, encoded.data());
    } else {
      swap_.apply(decoded, encoded.data());
      round(encoded, encoded.data());
      swap_.apply(encoded, encoded.data());
    }
    return encoded;
  }

  ByteSpan decode(CodecInput& encoded, CodecOutput& /*out*/) const override {
    return encoded.all();
  }

 private:
  static bool is_supported(const DataType& word) {
    return is_integer(word) || is_time(word) || (is_float(word) && word.size() > 1);
  }

  int mantissa_bits() const { return FloatLimits::of(word_).mantissa_bits; }

  void round(ByteSpan from, std::byte* to) const {
    visit_unsigned(word_.size(), [&]<class Word>(Word /*zero*/) {
      is_float(word_) ? round_floats<Word>(from, to) : round_integers<Word>(from, to);
    });
  }

  template <class Word>
  void round_floats(ByteSpan from, std::byte* to) const {
    constexpr Word kMagnitude = std::numeric_limits<Word>::max() >> 1;
    const int dropped = mantissa_bits() - keepbits_;
    const auto infinity = static_cast<Word>(kMagnitude & ~low_bits<Word>(mantissa_bits()));
    const bool rounds_nan = variant_ == Variant::kNumcodecs;
    round_words<Word>(from, to, [=](Word word) {
      const auto rounded =
          static_cast<Word>((word + rounding_term(word, dropped)) & ~low_bits<Word>(dropped));
      const bool is_finite = (rounded & kMagnitude) < infinity;
      const auto truncated = static_cast<Word>(word & ~low_bits<Word>(dropped));
      if ((word & kMagnitude) <= infinity) return is_finite ? rounded : truncated;
      // numcodecs rounds a NaN like any bits, even where that makes it an infinity or a zero.
      return rounds_nan && (rounded & kMagnitude) > infinity ? rounded : word;
    });
  }

  // Rounding keeps the sign, and no other value becomes the type's minimum, which is NaT for times.
  template <class Word>
  void round_integers(ByteSpan from, std::byte* to) const {
    const Word most = std::numeric_limits<Word>::max() >> (word_.kind() == Kind::kUint ? 0 : 1);
    const int keepbits = std::max(keepbits_, 1);
    round_words<Word>(from, to, [=](Word word) {
      if (word <= most) return round_magnitude(word, keepbits, most);
      return static_cast<Word>(-round_magnitude(static_cast<Word>(-word), keepbits, most));
    });
  }

  ChunkFormat format_;
  // A complex number is rounded as its two parts.
  DataType word_;
  ByteSwap swap_;
  int keepbits_;
  Variant variant_;
};

}  // namespace

std::unique_ptr<Codec> make_bitround(const CodecContext& context) {
  return std::make_unique<BitRound>(context, Variant::kZarr);
}

std::unique_ptr<Codec> make_numcodecs_bitround(const CodecContext& context) {
  return std::make_unique<BitRound>(context, Variant::kNumcodecs);
}

}  // namespace blazarr
