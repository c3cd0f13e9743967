// `cast_value`: stores each number in another type, by the rules that the settings choose.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <optional>

#include "codec/builtin.h"
#include "codec/codec_settings.h"
#include "codec/filters/block_pass.h"
#include "codec/filters/element_filter.h"
#include "codec/filters/scalar.h"
#include "format/data_type_json.h"

namespace blazarr {
namespace {

enum class Rounding : std::uint8_t {
  kNearestEven,
  kTowardsZero,
  kTowardsPositive,
  kTowardsNegative,
  kNearestAway,
};

enum class OutOfRange : std::uint8_t { kClamp, kWrap, kFail };

struct CastRules {
  Rounding rounding = Rounding::kNearestEven;
  OutOfRange out_of_range = OutOfRange::kFail;
};

// One direction of the codec. Unlike `Conversion`, it changes a value only where a rule says how.
class ValueCast {
 public:
  virtual ~ValueCast() = default;

  // Throws `ArgumentError` for a value that no rule covers.
  virtual void apply(ByteSpan from, std::byte* to) const = 0;

  // The pairs, spelled as the specification requires.
  virtual Json scalar_map() const = 0;
};

// Holds every int64, uint64 and double.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

template <std::floating_point T>
T round_to_integer(T value, Rounding rounding) {
  if (rounding == Rounding::kNearestEven) return std::rint(value);
  if (rounding == Rounding::kTowardsZero) return std::trunc(value);
  if (rounding == Rounding::kTowardsPositive) return std::ceil(value);
  return rounding == Rounding::kTowardsNegative ? std::floor(value) : std::round(value);
}

class IntegerTarget {
 public:
  IntegerTarget(const DataType& type, CastRules rules) : range_(type), rules_(rules) {}

  // Returns the bits of the result, which the final conversion truncates to the target type.
  template <std::integral Wide>
  std::optional<std::uint64_t> cast(Wide value) const {
    return fit(value);
  }

  std::optional<std::uint64_t> cast(double value) const {
    if (!std::isfinite(value)) return std::nullopt;
    value = round_to_integer(value, rules_.rounding);
    if (std::abs(value) < 0x1p63) return fit(static_cast<std::int64_t>(value));
    // Every double beyond `kFar` is a multiple of 2^64, so they all wrap and clamp as `kFar` does.
    constexpr double kFar = 0x1p120;
    return fit(static_cast<Int128>(std::clamp(value, -kFar, kFar)));
  }

 private:
  std::optional<std::uint64_t> fit(Int128 value) const {
    if (range_.contains(value) || rules_.out_of_range == OutOfRange::kWrap) return value;
    if (rules_.out_of_range == OutOfRange::kFail) return std::nullopt;
    return std::clamp(value, range_.lowest, range_.highest);
  }

  IntegerRange range_;
  CastRules rules_;
};

class FloatTarget {
 public:
  FloatTarget(const DataType& type, CastRules rules)
      : limits_(FloatLimits::of(type)), rules_(rules) {}

  // Returns a value that gives the right result once the final conversion rounds it to the nearest.
  template <class Wide>
  std::optional<double> cast(Wide value) const {
    const auto near = static_cast<double>(value);
    const bool is_exact = std::is_floating_point_v<Wide> || std::abs(near) < 0x1p53;
    if (is_exact && rules_.rounding == Rounding::kNearestEven && contains(near)) return near;
    if (std::isnan(near) || (std::isinf(near) && limits_.has_infinity)) return near;
    if (std::isinf(near)) return std::nullopt;
    return fit(round(value));
  }

 private:
  template <std::floating_point T>
  bool contains(T value) const {
    return value >= limits_.lowest && value <= limits_.highest;
  }

  // Rounds as if the exponent had no upper bound.
  Exact round(Exact value) const {
    if (value == 0) return value;
    const int step = std::max(std::ilogb(value), limits_.least_exponent) - limits_.mantissa_bits;
    return std::ldexp(round_to_integer(std::ldexp(value, -step), rules_.rounding), step);
  }

  std::optional<double> fit(Exact value) const {
    if (contains(value)) return static_cast<double>(value);
    if (rules_.out_of_range != OutOfRange::kClamp) return std::nullopt;
    if (!limits_.has_infinity) return value < limits_.lowest ? limits_.lowest : limits_.highest;
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    return value < 0 ? -kInfinity : kInfinity;
  }

  FloatLimits limits_;
  CastRules rules_;
};

// Equal values have the same key, and so do all NaNs.
template <class Wide>
std::uint64_t map_key(Wide value) {
  if constexpr (std::is_floating_point_v<Wide>) {
    if (std::isnan(value)) return std::numeric_limits<std::uint64_t>::max();
  }
  return value == 0 ? 0 : std::bit_cast<std::uint64_t>(value);
}

template <class From, class To>
class TypedCast final : public ValueCast {
 public:
  TypedCast(const DataType& from, const DataType& to, CastRules rules, const Json::Array& pairs)
      : target_(to, rules),
        name_(to.name()),
        pass_(from, DataType::of<From>(), DataType::of<To>(), to) {
    for (const Json& entry : pairs) {
      const Json::Array* pair = entry.if_array();
      if (pair == nullptr || pair->size() != 2) throw MetadataError("scalar_map must list pairs");
      const auto key = scalar_from_json<From>(pair->front(), from, "scalar_map");
      const auto value = scalar_from_json<To>(pair->back(), to, "scalar_map");
      if (map_.try_emplace(map_key(key), value).second) {
        pairs_.push_back(Json::array({scalar_to_json(key, from), scalar_to_json(value, to)}));
      }
    }
  }

  void apply(ByteSpan from, std::byte* to) const override {
    pass_.run<From>(from, to, [this](std::span<From> values) {
      for (From& value : values) value = std::bit_cast<From>(cast(value));
    });
  }

  Json scalar_map() const override { return Json::array(pairs_); }

 private:
  To cast(From value) const {
    if (const auto found = map_.find(map_key(value)); found != map_.end()) return found->second;
    if (const auto result = target_.cast(value)) return static_cast<To>(*result);
    refuse(value);
  }

  [[noreturn]] [[gnu::cold]] void refuse(From value) const {
    throw ArgumentError(fmt::format("cast_value: {} cannot be cast to {}", value, name_));
  }

  std::conditional_t<std::is_floating_point_v<To>, FloatTarget, IntegerTarget> target_;
  std::string name_;
  BlockPass pass_;
  std::map<std::uint64_t, To> map_;
  Json::Array pairs_;
};

// `scalar_map` is a list of pairs that take precedence over the rules. Throws `MetadataError`.
std::unique_ptr<ValueCast> make_value_cast(const DataType& from, const DataType& to,
                                           CastRules rules, const Json::Array& scalar_map) {
  return visit_wide(from, [&]<class From>(From /*zero*/) {
    return visit_wide(to, [&]<class To>(To /*zero*/) -> std::unique_ptr<ValueCast> {
      return std::make_unique<TypedCast<From, To>>(from, to, rules, scalar_map);
    });
  });
}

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
            make_value_cast(types.decoded, types.encoded, rules_, read_pairs(settings, "encode"))),
        decode_(
            make_value_cast(types.encoded, types.decoded, rules_, read_pairs(settings, "decode"))) {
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

  // The fill value must survive, or unwritten elements would change when their chunk is stored.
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
