// `numcodecs.delta`: stores the first element, then each one's difference from the one before.
#include <algorithm>
#include <complex>

#include "codec/builtin.h"
#include "codec/filters/block_pass.h"
#include "codec/filters/element_filter.h"
#include "codec/filters/float_math.h"

namespace blazarr {
namespace {

using Kind = DataType::Kind;

// The size of the smallest float to which NumPy promotes a type's real part.
std::size_t float_size(const DataType& type) {
  if (is_integer(type)) return std::min(type.size() * 2, sizeof(double));
  return type.kind() == Kind::kComplex ? type.size() / 2 : type.size();
}

// The type in which NumPy sums the differences: one that holds both types. Where that is an
// integer, summing in the decoded type itself wraps to the same result.
DataType sum_type(const FilterTypes& types) {
  const auto& [decoded, encoded] = types;
  const auto is_uint64 = [](const DataType& type) {
    return type.kind() == Kind::kUint && type.size() == sizeof(std::uint64_t);
  };
  const bool no_integer_holds_both =
      decoded.kind() != encoded.kind() && (is_uint64(decoded) || is_uint64(encoded));
  if (is_integer(decoded) && is_integer(encoded) && !no_integer_holds_both) {
    return decoded.with_byte_order(std::endian::native);
  }
  const std::size_t size = std::max(float_size(decoded), float_size(encoded));
  if (decoded.kind() == Kind::kComplex || encoded.kind() == Kind::kComplex) {
    return {Kind::kComplex, size * 2};
  }
  return {Kind::kFloat, size};
}

bool is_float16(const DataType& type) { return type.kind() == Kind::kFloat && type.size() == 2; }

// The type in which `visit_arithmetic` computes values of `type`.
DataType working_type(const DataType& type) {
  return is_float16(type) ? DataType::of<double>() : type.with_byte_order(std::endian::native);
}

// Calls `visit` with a zero of the working type, and a function that rounds a result to `type`.
template <class Visit>
void visit_arithmetic(const DataType& type, Visit visit) {
  const auto with = [&visit]<class T>(T zero) { visit(zero, [](T exact) { return exact; }); };
  if (is_integer(type)) {
    visit_unsigned(type.size(), with);
  } else if (is_float16(type)) {
    visit(0.0, [math = FloatMath(type)](double exact) { return math.nearest(exact); });
  } else if (type.kind() == Kind::kFloat) {
    type.size() == sizeof(float) ? with(0.0F) : with(0.0);
  } else {
    float_size(type) == sizeof(float) ? with(std::complex<float>()) : with(std::complex<double>());
  }
}

class Delta final : public ElementFilter {
 public:
  Delta(const CodecContext& context, const FilterTypes& types)
      : ElementFilter(context, types),
        sum_type_(sum_type(types)),
        encode_(types.decoded, working_type(types.decoded), types.encoded),
        decode_(types.encoded, working_type(sum_type_), types.decoded) {}

  Json configuration() const override { return types().added_to(Json::object()); }

 private:
  void encode_elements(ByteSpan decoded, std::byte* encoded) const override {
    visit_arithmetic(types().decoded, [&]<class T>(T previous, const auto& round) {
      encode_.run<T>(decoded, encoded, [&](std::span<T> values) {
        T before = previous;
        for (T& value : values) {
          const T current = value;
          value = round(current - before);
          before = current;
        }
        previous = before;
      });
    });
  }

  void decode_elements(ByteSpan encoded, std::byte* decoded) const override {
    visit_arithmetic(sum_type_, [&]<class T>(T zero, const auto& round) {
      // Only negative zero leaves every float as it is when added.
      auto total = static_cast<T>(-zero);
      decode_.run<T>(encoded, decoded, [&](std::span<T> values) {
        T sum = total;
        for (T& value : values) value = sum = round(sum + value);
        total = sum;
      });
    });
  }

  std::optional<Tolerance> tolerance() const override {
    const auto& [decoded, encoded] = types();
    if (is_integer(decoded) && is_integer(encoded)) {
      const bool wraps_back = is_integer(sum_type_) && encoded.size() >= decoded.size();
      return wraps_back ? std::nullopt : std::optional(Tolerance());
    }
    const bool truncates = is_integer(decoded) || is_integer(encoded);
    return Tolerance::of_rounding(decoded) + Tolerance::of_rounding(encoded) +
           Tolerance{.absolute = truncates ? 1.0 : 0.0, .accumulates = true};
  }

  bool is_cumulative() const override { return true; }

  DataType sum_type_;
  BlockPass encode_;
  BlockPass decode_;
};

}  // namespace

std::unique_ptr<Codec> make_delta(const CodecContext& context) {
  const FilterTypes types = FilterTypes::from_settings(context);
  types.require({Kind::kInt, Kind::kUint, Kind::kFloat, Kind::kComplex});
  return std::make_unique<Delta>(context, types);
}

}  // namespace blazarr
