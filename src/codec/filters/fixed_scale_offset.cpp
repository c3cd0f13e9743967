// `numcodecs.fixedscaleoffset`: stores `round((x - offset) * scale)`.
//
// The settings act as Python numbers do in NumPy. Floats keep their precision. Integers stay
// integers, and wrap, until they meet a setting that is written as a float or are divided.
#include <cmath>

#include "codec/builtin.h"
#include "codec/codec_settings.h"
#include "codec/filters/block_pass.h"
#include "codec/filters/element_filter.h"
#include "codec/filters/float_math.h"
#include "runtime/scratch.h"

namespace blazarr {
namespace {

struct Operand {
  double value = 0;
  // The value modulo 2^64, if it is written as an integer.
  std::optional<std::uint64_t> integer;
  Json json;
};

Operand read_operand(const CodecContext& context, std::string_view name) {
  const CodecSettings settings(context);
  const double value = settings.number(name);
  if (!std::isfinite(value)) settings.refuse(name, "a finite number");
  const Json& json = settings.require(name);
  const Json::Number* number = json.if_number();
  if (number == nullptr) return {.value = value, .integer = {}, .json = value};
  if (number->text.find_first_of(".eE") != std::string::npos) {
    return {.value = value, .integer = {}, .json = json};
  }
  const std::optional<std::uint64_t> negative = json.to_int();
  return {.value = value, .integer = value < 0 ? negative : json.to_uint(), .json = json};
}

class FixedScaleOffset final : public ElementFilter {
 public:
  FixedScaleOffset(const CodecContext& context, const FilterTypes& types)
      : ElementFilter(context, types),
        offset_(read_operand(context, "offset")),
        scale_(read_operand(context, "scale")),
        encode_math_(types.decoded),
        decode_math_(types.encoded),
        wrapping_(types.decoded, DataType::of<std::uint64_t>(), types.decoded),
        cast_(types.decoded, types.encoded),
        encode_(types.decoded, DataType::of<double>(), types.encoded),
        decode_(types.encoded, DataType::of<double>(), types.decoded) {
    if (scale_.value == 0) CodecSettings(context).refuse("scale", "a number other than 0");
  }

  Json configuration() const override {
    return types().added_to(Json::object({{"scale", scale_.json}, {"offset", offset_.json}}));
  }

 private:
  void encode_elements(ByteSpan decoded, std::byte* encoded) const override {
    if (!is_integer(types().decoded) || !offset_.integer) {
      encode_as_floats(decoded, encoded, offset_.value);
      return;
    }
    Scratch scratch;
    const MutableByteSpan wrapped = scratch.reserve(decoded.size());
    const auto subtract_and_scale = [offset = *offset_.integer, scale = scale_.integer.value_or(1)](
                                        std::span<std::uint64_t> values) {
      for (std::uint64_t& value : values) value = (value - offset) * scale;
    };
    wrapping_.run<std::uint64_t>(decoded, wrapped.data(), subtract_and_scale);
    if (scale_.integer) {
      cast_.apply(wrapped, encoded);
    } else {
      encode_as_floats(wrapped, encoded, 0);
    }
  }

  void encode_as_floats(ByteSpan decoded, std::byte* encoded, double offset) const {
    offset = encode_math_.nearest(offset);
    const double scale = encode_math_.nearest(scale_.value);
    encode_.run<double>(decoded, encoded, [&](std::span<double> values) {
      encode_math_.subtract(values, offset);
      encode_math_.multiply(values, scale);
      FloatMath::round_to_integers(values);
    });
  }

  void decode_elements(ByteSpan encoded, std::byte* decoded) const override {
    const double offset = decode_math_.nearest(offset_.value);
    const double scale = decode_math_.nearest(scale_.value);
    decode_.run<double>(encoded, decoded, [&](std::span<double> values) {
      decode_math_.divide(values, scale);
      decode_math_.add(values, offset);
    });
  }

  std::optional<Tolerance> tolerance() const override {
    const auto& [decoded, encoded] = types();
    const Tolerance rounding =
        Tolerance::of_rounding(is_float(decoded) ? decoded : DataType::of<double>()) +
        Tolerance::of_rounding(encoded);
    // Decoding to an integer truncates. With whole settings, only a stored float has a fraction.
    const bool truncates =
        is_integer(decoded) && (is_float(encoded) || std::trunc(scale_.value) != scale_.value ||
                                std::trunc(offset_.value) != offset_.value);
    return rounding +
           Tolerance{.absolute = 0.5 / std::abs(scale_.value) * (1 + rounding.relative) +
                                 rounding.relative * std::abs(offset_.value) + (truncates ? 1 : 0)};
  }

  Operand offset_;
  Operand scale_;
  FloatMath encode_math_;
  FloatMath decode_math_;
  BlockPass wrapping_;
  Conversion cast_;
  BlockPass encode_;
  BlockPass decode_;
};

}  // namespace

std::unique_ptr<Codec> make_fixed_scale_offset(const CodecContext& context) {
  using enum DataType::Kind;
  const FilterTypes types = FilterTypes::from_settings(context);
  types.require({kInt, kUint, kFloat});
  return std::make_unique<FixedScaleOffset>(context, types);
}

}  // namespace blazarr
