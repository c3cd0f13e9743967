// `cast_value`: stores each number in another type, by the rules that the settings choose.
#include <cmath>

#include "codec/builtin.h"
#include "codec/codec_settings.h"
#include "codec/filters/element_filter.h"
#include "codec/filters/scalar.h"
#include "codec/filters/value_cast.h"
#include "format/data_type_json.h"

namespace blazarr {
namespace {

// In the order of `Rounding` and `OutOfRange`.
const std::initializer_list<std::string_view> kRoundings = {
    "nearest-even", "towards-zero", "towards-positive", "towards-negative", "nearest-away"};
const std::initializer_list<std::string_view> kOutOfRanges = {"clamp", "wrap"};

CastRules read_rules(const CodecSettings& settings, const DataType& target) {
  const CastRules rules = {
      .rounding = static_cast<Rounding>(settings.choice("rounding", kRoundings, 0)),
      .out_of_range = static_cast<OutOfRange>(
          settings.choice("out_of_range", kOutOfRanges, kOutOfRanges.size()))};
  if (rules.out_of_range == OutOfRange::kWrap && !is_integer(target)) {
    settings.refuse("out_of_range", "'clamp' for a data_type that is not an integer");
  }
  return rules;
}

Json::Array read_pairs(const CodecSettings& settings, std::string_view direction) {
  const Json* map = settings.find("scalar_map");
  if (map == nullptr) return {};
  const Json* pairs = map->find(direction);
  if (map->if_object() != nullptr && (pairs == nullptr || pairs->is_null())) return {};
  if (pairs == nullptr || pairs->if_array() == nullptr) {
    settings.refuse("scalar_map", "an object with the lists 'encode' and 'decode'");
  }
  return *pairs->if_array();
}

// NaN equals NaN, and the two zeros are equal.
bool are_equal_values(const std::string& a, const std::string& b, const DataType& type) {
  if (!is_float(type)) return a == b;
  const auto x = widen<double>(a, type);
  const auto y = widen<double>(b, type);
  return x == y || (std::isnan(x) && std::isnan(y));
}

class CastValue final : public ElementFilter {
 public:
  CastValue(const CodecContext& context, const CodecSettings& settings, const FilterTypes& types)
      : ElementFilter(context, types),
        rules_(read_rules(settings, types.encoded)),
        encode_(
            ValueCast::make(types.decoded, types.encoded, rules_, read_pairs(settings, "encode"))),
        decode_(
            ValueCast::make(types.encoded, types.decoded, rules_, read_pairs(settings, "decode"))) {
    encode_fill_value(context);
    if (context.creating) check_round_trip(context.decoded.fill_value);
  }

  Json configuration() const override {
    Json json = Json::object({{"data_type", data_type_to_json(types().encoded, 3)}});
    json.set("rounding", std::data(kRoundings)[static_cast<int>(rules_.rounding)]);
    if (rules_.out_of_range != OutOfRange::kFail) {
      json.set("out_of_range", std::data(kOutOfRanges)[static_cast<int>(rules_.out_of_range)]);
    }
    Json map;
    if (encode_->scalar_map() != Json::array()) map.set("encode", encode_->scalar_map());
    if (decode_->scalar_map() != Json::array()) map.set("decode", decode_->scalar_map());
    if (!map.is_null()) json.set("scalar_map", std::move(map));
    return json;
  }

 private:
  void encode_elements(ByteSpan decoded, std::byte* encoded) const override {
    encode_->apply(decoded, encoded);
  }

  void decode_elements(ByteSpan encoded, std::byte* decoded) const override {
    try {
      decode_->apply(encoded, decoded);
    } catch (const ArgumentError& error) {
      throw CorruptChunkError(error.cause());
    }
  }

  // Otherwise what was never written would read differently once its chunk is stored.
  void check_round_trip(const std::string& fill) const {
    if (fill.size() != types().decoded.size()) return;
    std::string restored = fill;
    try {
      decode_->apply(bytes_of(encoded_format().fill_value),
                     reinterpret_cast<std::byte*>(restored.data()));
    } catch (const ArgumentError& error) {
      throw MetadataError("cannot decode fill_value: " + error.cause());
    }
    if (!are_equal_values(fill, restored, types().decoded)) {
      throw MetadataError("fill_value does not survive the cast; choose another or use scalar_map");
    }
  }

  CastRules rules_;
  std::unique_ptr<ValueCast> encode_;
  std::unique_ptr<ValueCast> decode_;
};

}  // namespace

std::unique_ptr<Codec> make_cast_value(const CodecContext& context) {
  refuse_other_settings(context, {"data_type", "rounding", "out_of_range", "scalar_map"});
  const CodecSettings settings(context);
  const DataType target = data_type_from_json(settings.require("data_type"), 3);
  return std::make_unique<CastValue>(
      context, settings, FilterTypes{.decoded = context.decoded.dtype, .encoded = target});
}

}  // namespace blazarr
