// `numcodecs.quantize`: rounds to a multiple of the power of two that keeps `digits` decimals.
#include <algorithm>
#include <array>
#include <cmath>

#include "codec/builtin.h"
#include "codec/codec_settings.h"
#include "codec/filters/block_pass.h"
#include "codec/filters/element_filter.h"
#include "codec/filters/float_math.h"

namespace blazarr {
namespace {

// The most digits for which the scale is a finite double.
constexpr std::int64_t kMaxDigits = 307;

double scale_for(std::int64_t digits) {
  return std::exp2(std::ceil(static_cast<double>(digits) * std::log2(10.0)));
}

class Quantize final : public ElementFilter {
 public:
  Quantize(const CodecContext& context, const FilterTypes& types)
      : ElementFilter(context, types),
        digits_(CodecSettings(context).integer("digits", -kMaxDigits, kMaxDigits)),
        math_(types.decoded),
        scale_(math_.nearest(scale_for(digits_))),
        encode_(types.decoded, DataType::of<double>(), types.encoded),
        decode_(types.encoded, types.decoded) {
    if (context.creating && !std::isnormal(scale_)) {
      CodecSettings(context).refuse("digits", "within the range of " + types.decoded.name());
    }
  }

  Json configuration() const override {
    return types().added_to(Json::object({{"digits", digits_}}));
  }

 private:
  void encode_elements(ByteSpan decoded, std::byte* encoded) const override {
    encode_.run<double>(decoded, encoded, [this](std::span<double> values) {
      std::array<double, kConversionBlock> given;  // NOLINT(*-member-init): copied into at once
      std::ranges::copy(values, given.begin());
      math_.multiply(values, scale_);
      FloatMath::round_to_integers(values);
      math_.divide(values, scale_);
      // A value that overflows when scaled needs no rounding. numcodecs would store infinity.
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (!std::isfinite(values[i])) values[i] = given[i];
      }
    });
  }
  void decode_elements(ByteSpan encoded, std::byte* decoded) const override {
    decode_.apply(encoded, decoded);
  }

  std::optional<Tolerance> tolerance() const override {
    if (types().encoded.size() >= types().decoded.size()) return {};
    return Tolerance::of_rounding(types().encoded) + Tolerance{.absolute = 1 / scale_};
  }

  std::int64_t digits_;
  FloatMath math_;
  double scale_;
  BlockPass encode_;
  Conversion decode_;
};

}  // namespace

std::unique_ptr<Codec> make_quantize(const CodecContext& context) {
  const FilterTypes types = FilterTypes::from_settings(context);
  types.require({DataType::Kind::kFloat});
  return std::make_unique<Quantize>(context, types);
}

}  // namespace blazarr
