#include "engine/view/cf_decoding.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/bytes.h"
#include "blazarr/errors.h"
#include "engine/view/step.h"
#include "format/cf_attributes.h"
#include "format/fill_value.h"

namespace blazarr {
namespace {

using Kind = DataType::Kind;

[[noreturn]] void refuse_attribute(std::string_view name, const Json& value) {
  constexpr std::size_t kMostShown = 80;
  throw MetadataError(fmt::format("the attribute {} must be a number, not {:.{}}", name,
                                  value.dump_ascii(), kMostShown));
}

// Python tells 1 from 1.0, and xarray's result depends on which it got.
bool is_written_as_integer(const Json& number) {
  return number.if_number() != nullptr &&
         number.if_number()->text.find_first_not_of("-0123456789") == std::string::npos;
}

bool is_nan(const Json& number) { return std::isnan(number.to_double().value_or(0)); }

// Also takes the words by which Zarr spells the floats that JSON lacks.
Json as_number(const Json& value) {
  const bool is_word =
      value == Json("NaN") || value == Json("Infinity") || value == Json("-Infinity");
  return is_word ? Json(Json::Number{*value.if_string()}) : value;
}

double as_double(std::string_view element, const DataType& dtype) {
  return element_as_number(element, dtype).to_double().value();
}

// As xarray reads it: a number is cast to the stored type, and base64 holds a double.
Json fill_in(const Json& attribute, const DataType& dtype) {
  const std::optional<double> value = attribute.to_double();
  if (!is_float(dtype))
    return value && *value != std::trunc(*value) && std::isfinite(*value)
               ? Json(static_cast<std::int64_t>(*value))
               : as_number(attribute);
  if (!value) return as_number(cf::unpack_double(attribute));
  const std::string_view bits = text_of(std::as_bytes(std::span(&*value, 1)));
  return element_as_number(cast_element(bits, DataType::of<double>(), dtype), dtype);
}

class CfDecoding {
 public:
  CfDecoding(const DataType& dtype, const Json& packing, const std::optional<std::string>& fill,
             Markers matching)
      : packing_(packing),
        matching_(matching),
        stored_(dtype.with_byte_order(std::endian::native)),
        dtype_(stored_) {
    if (fill) {
      fill_ = element_as_number(*fill, dtype);
      fill_name_ = "masking by the fill value";
    } else if (const Json* attribute = packing.find(cf::kFillValue)) {
      fill_ = fill_in(*attribute, stored_);
    }
  }

  std::vector<Cast> casts(const Json& masked) {
    if (is_time(stored_)) return {};
    if (!is_real(stored_)) return casts_of_other_type(masked);
    apply_unsigned();
    if (fill_) add_markers(cf::kFillValue, *fill_);
    if (const Json* missing = packing_.find(cf::kMissingValue))
      add_markers(cf::kMissingValue, *missing);

    ConvertOptions options = {.scale = number(cf::kScale), .offset = number(cf::kOffset)};
    const DataType result = result_type(options.scale || options.offset);
    // xarray compares after it has cast, which matters only to integers that float64 cannot hold.
    if (is_integer(dtype_) && dtype_.size() == 8 && !markers_.empty())
      cast_to(DataType::of<double>());
    for (const Json& marker : markers_) {
      if (can_match(marker)) options.mask.push_back(marker);
    }
    if (is_float(result)) options.masked = masked;
    if (result.size() < sizeof(float) && is_float(result)) round_each_term(options);
    casts_.push_back({result, std::move(options)});
    return std::move(casts_);
  }

 private:
  std::vector<Cast> casts_of_other_type(const Json& masked) const {
    for (const std::string_view name : {cf::kScale, cf::kOffset, cf::kMissingValue}) {
      if (packing_.find(name) != nullptr) refuse_for_type(name);
    }
    if (fill_ && !fill_->is_null() && !is_complex_nan(*fill_)) refuse_for_type(fill_name_);
    if (stored_.kind() == Kind::kComplex && !masked.is_null()) refuse_for_type("masked");
    return {{stored_}};
  }

  bool is_complex_nan(const Json& value) const {
    const Json::Array* parts = value.if_array();
    return stored_.kind() == Kind::kComplex && parts != nullptr &&
           std::ranges::any_of(
               *parts, [](const Json& part) { return is_nan(as_number(cf::unpack_double(part))); });
  }

  [[noreturn]] void refuse_for_type(std::string_view name) const {
    throw UnsupportedError(fmt::format("{} cannot be applied to {}", name, stored_.name()));
  }

  void cast_to(const DataType& dtype) {
    dtype_ = dtype;
    casts_.push_back({dtype});
  }

  // `_FillValue` is the same bits in the other type. `missing_value` stays the same number.
  void apply_unsigned() {
    const DataType meant = with_cf_sign(stored_, packing_);
    if (meant == stored_) return;
    cast_to(meant);
    if (const auto bits = fill_ ? number_as_element(*fill_, stored_) : std::nullopt) {
      fill_ = element_to_json(*bits, dtype_);
    }
  }

  void add_markers(std::string_view name, const Json& value) {
    for (const Json& given : value.if_array() != nullptr ? *value.if_array() : Json::Array{value}) {
      const Json marker = as_number(given);
      if (marker.is_null()) continue;
      if (marker.if_number() == nullptr) refuse_attribute(name, value);
      if (!is_nan(marker)) markers_.push_back(marker);
    }
  }

  // A float is rounded to the stored type, and an integer of up to 64 bits is not. Those out of
  // range match nothing.
  bool can_match(const Json& marker) const {
    const std::optional<std::string> element = number_as_element(marker, dtype_);
    if (!element || !is_float(dtype_) || matching_ == Markers::kRounded) return element.has_value();
    const double value = marker.to_double().value();
    if (is_written_as_integer(marker) && value >= -0x1p63 && value < 0x1p64)
      return as_double(*element, dtype_) == value;
    return std::isinf(value) || std::abs(value) <= FloatLimits::of(dtype_).highest;
  }

  std::optional<Coefficient> number(std::string_view name) const {
    const Json* value = packing_.find(name);
    if (value == nullptr) return std::nullopt;
    const Json::Array* list = value->if_array();
    const std::optional<double> found =
        (list != nullptr && list->size() == 1 ? list->front() : *value).to_double();
    if (!found) refuse_attribute(name, *value);
    return *found;
  }

  DataType result_type(bool is_packed) const {
    const auto single = DataType::of<float>();
    auto twice = DataType::of<double>();
    if (!is_packed) {
      if (markers_.empty() || is_float(dtype_)) return dtype_;
      return fits_float32(dtype_) ? single : twice;
    }
    if (!markers_.empty()) return twice;
    // Floats whose only marker is NaN keep their type.
    if (is_float(dtype_) && (fill_ || packing_.find(cf::kMissingValue) != nullptr)) return dtype_;
    // A scale that is written as an integer gives integers. For floats and large values, that would
    // make xarray cut off or overflow.
    const Json* scale = packing_.find(cf::kScale);
    const bool is_whole = packing_.find(cf::kOffset) == nullptr && is_written_as_integer(*scale) &&
                          is_integer(dtype_) &&
                          std::ldexp(std::abs(scale->to_double().value()),
                                     8 * static_cast<int>(dtype_.size())) <= 0x1p53;
    return is_whole ? DataType::of<std::int64_t>() : twice;
  }

  // NumPy rounds to a narrow float after each operation, and rounds the operands first.
  void round_each_term(ConvertOptions& options) {
    for (std::optional<Coefficient>* term : {&options.scale, &options.offset}) {
      if (!*term) continue;
      double& value = (*term)->values[0];
      const std::optional<std::string> element = number_as_element(value, dtype_);
      value = element ? as_double(*element, dtype_) : value * INFINITY;
    }
    if (options.scale) casts_.push_back({dtype_, {.scale = std::exchange(options.scale, {})}});
  }

  const Json& packing_;
  Markers matching_;
  DataType stored_;
  // The type after `casts_`.
  DataType dtype_;
  std::optional<Json> fill_;
  std::string_view fill_name_ = cf::kFillValue;
  std::vector<Json> markers_;
  std::vector<Cast> casts_;
};

}  // namespace

std::vector<Cast> cf_casts(const DataType& dtype, const Json& packing,
                           const std::optional<std::string>& fill, const Json& masked,
                           Markers markers) {
  return CfDecoding(dtype, packing, fill, markers).casts(masked);
}

DataType with_cf_sign(const DataType& dtype, const Json& attributes) {
  const Json* flag = attributes.find(cf::kUnsigned);
  const bool is_signed = dtype.kind() == Kind::kInt;
  if (flag == nullptr || !is_integer(dtype) || *flag != Json(is_signed ? "true" : "false"))
    return dtype;
  return DataType(is_signed ? Kind::kUint : Kind::kInt, dtype.size())
      .with_byte_order(dtype.byte_order());
}

}  // namespace blazarr
