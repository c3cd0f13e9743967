// `scale_offset`: stores `(x - offset) * scale`, computed in the type of the elements.
#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "blazarr/errors.h"
#include "codec/builtin.h"
#include "codec/codec_settings.h"
#include "codec/filters/block_pass.h"
#include "codec/filters/element_filter.h"
#include "codec/filters/float_math.h"
#include "codec/filters/scalar.h"

namespace blazarr {
namespace {

// `Wide` is int64, uint64 or double.
template <class Wide>
class ScaleOffset final : public ElementFilter {
 public:
  explicit ScaleOffset(const CodecContext& context)
      : ElementFilter(context,
                      {.decoded = context.decoded.dtype, .encoded = context.decoded.dtype}),
        offset_(read_setting(context, "offset", 0)),
        scale_(read_setting(context, "scale", 1)),
        math_(type()),
        range_(type()),
        pass_(type(), DataType::of<Wide>(), type()) {
    const CodecSettings settings(context);
    if (!std::isfinite(offset_)) settings.refuse("offset", "finite");
    if (!std::isfinite(scale_) || scale_ == 0) settings.refuse("scale", "finite, and other than 0");
    encode_fill_value(context);
  }

  Json configuration() const override {
    Json json = Json::object();
    if (offset_ != 0) json.set("offset", scalar_to_json(offset_, type()));
    if (scale_ != 1) json.set("scale", scalar_to_json(scale_, type()));
    return json;
  }

 private:
  const DataType& type() const { return types().decoded; }

  Wide read_setting(const CodecContext& context, std::string_view name, Wide fallback) const {
    const Json* json = CodecSettings(context).find(name);
    return json == nullptr ? fallback : scalar_from_json<Wide>(*json, type(), name);
  }

  void encode_elements(ByteSpan decoded, std::byte* encoded) const override {
    pass_.run<Wide>(decoded, encoded, [this](std::span<Wide> values) {
      if constexpr (std::is_floating_point_v<Wide>) {
        math_.subtract(values, offset_);
        math_.multiply(values, scale_);
      } else {
        for (Wide& value : values) value = encode_integer(value);
      }
    });
  }

  void decode_elements(ByteSpan encoded, std::byte* decoded) const override {
    pass_.run<Wide>(encoded, decoded, [this](std::span<Wide> values) {
      if constexpr (std::is_floating_point_v<Wide>) {
        math_.divide(values, scale_);
        math_.add(values, offset_);
      } else {
        for (Wide& value : values) value = decode_integer(value);
      }
    });
  }

  // Any rounding is accepted, but an overflow is not.
  std::optional<Tolerance> tolerance() const override {
    if (!is_float(type())) return {};
    return Tolerance{.absolute = std::numeric_limits<double>::infinity()};
  }

  Wide encode_integer(Wide value) const {
    const Int128 shifted = Int128{value} - offset_;
    Wide scaled = 0;
    if (!range_.contains(shifted) ||
        __builtin_mul_overflow(static_cast<Wide>(shifted), scale_, &scaled) ||
        !range_.contains(scaled)) {
      throw ArgumentError(fmt::format("scale_offset: ({} - {}) * {} is out of the range of {}",
                                      value, offset_, scale_, type().name()));
    }
    return scaled;
  }

  Wide decode_integer(Wide value) const {
    // Dividing the least int64 by -1 would trap.
    const bool negates = std::is_signed_v<Wide> && scale_ == static_cast<Wide>(-1);
    const Int128 quotient = negates ? -Int128{value} : value / scale_;
    if (quotient * scale_ != value || !range_.contains(quotient + offset_)) {
      throw CorruptChunkError(
          fmt::format("{} / {} + {} is not a value of {}", value, scale_, offset_, type().name()));
    }
    return static_cast<Wide>(quotient + offset_);
  }

  Wide offset_;
  Wide scale_;
  FloatMath math_;
  IntegerRange range_;
  BlockPass pass_;
};

}  // namespace

std::unique_ptr<Codec> make_scale_offset(const CodecContext& context) {
  refuse_other_settings(context, {"offset", "scale"});
  return visit_wide(context.decoded.dtype, [&]<class Wide>(Wide /*zero*/) {
    return std::unique_ptr<Codec>(std::make_unique<ScaleOffset<Wide>>(context));
  });
}

}  // namespace blazarr
