#include "format/fill_value.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "base/base64.h"
#include "base/text.h"
#include "format/json_fields.h"
#include "format/object_type.h"
#include "kernel/narrow_float.h"

namespace blazarr {
namespace {

using enum DataType::Kind;
using ParsedElement = std::optional<std::string>;
using Bits = std::optional<std::uint64_t>;

constexpr std::uint64_t kNotATime = std::uint64_t{1} << 63U;

std::string store_word(std::uint64_t bits, std::size_t size, std::endian order) {
  std::string word(size, '\0');
  std::memcpy(word.data(), &bits, std::min(size, sizeof(bits)));
  if (order != std::endian::native) std::ranges::reverse(word);
  return word;
}

std::uint64_t load_word(std::string_view bytes, std::endian order) {
  std::string word(bytes);
  if (order != std::endian::native) std::ranges::reverse(word);
  std::uint64_t bits = 0;
  std::memcpy(&bits, word.data(), std::min(word.size(), sizeof(bits)));
  return bits;
}

std::int64_t sign_extend(std::uint64_t bits, std::size_t size) {
  const std::size_t unused = 64 - 8 * size;
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

// Takes a number, a quoted number, a boolean or a list of one. Returns null for anything else.
Json as_number(const Json& given) {
  const Json& json = unboxed(given);
  if (const bool* flag = json.if_bool()) return *flag ? 1 : 0;
  const std::string* text = json.if_string();
  if (text == nullptr) return json.if_number() != nullptr ? json : Json();
  if (*text == "true" || *text == "True" || *text == "TRUE") return 1;
  if (*text == "false" || *text == "False" || *text == "FALSE") return 0;
  // The specification of `cast_value` uses this spelling.
  if (*text == "+Infinity") return Json::Number{"Infinity"};
  return parse_number<double>(*text) ? Json(Json::Number{*text}) : Json();
}

// "NA" is R's missing value, which stands for NaN or for the least 32-bit integer.
bool is_na(const Json& json) { return unboxed(json) == Json("NA"); }

Bits integer_bits(const Json& json, const DataType& dtype) {
  const Json number = as_number(json);
  if (dtype.kind() == kUint || dtype.kind() == kBool) {
    const std::uint64_t most = dtype.kind() == kBool ? 1 : UINT64_MAX >> (64 - 8 * dtype.size());
    const Bits value = number.to_uint();
    return value && *value <= most ? value : Bits();
  }
  if (dtype.kind() != kInt && json == Json("NaT")) return kNotATime;
  if (dtype.kind() == kInt && dtype.size() == 4 && is_na(json)) return Bits(INT32_MIN);
  const std::optional<std::int64_t> value = number.to_int();
  return value && sign_extend(*value, dtype.size()) == *value ? Bits(*value) : Bits();
}

std::uint64_t float_to_bits(double value, const DataType& dtype) {
  if (const NarrowFloat* format = NarrowFloat::of(dtype)) return format->from_double(value);
  if (dtype.size() == 4) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return std::bit_cast<std::uint64_t>(value);
}

double bits_to_float(std::uint64_t bits, const DataType& dtype) {
  if (const NarrowFloat* format = NarrowFloat::of(dtype)) return format->to_double(bits);
  if (dtype.size() == 4) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  return std::bit_cast<double>(bits);
}

Bits float_bits(const Json& json, const DataType& dtype) {
  if (const std::string* text = json.if_string(); text != nullptr && text->starts_with("0x")) {
    const std::string_view digits = std::string_view(*text).substr(2);
    return digits.size() == 2 * dtype.size() ? parse_number<std::uint64_t>(digits, 16) : Bits();
  }
  const std::optional<double> value = as_number(is_na(json) ? "NaN" : json).to_double();
  if (!value) return {};
  const std::uint64_t bits = float_to_bits(*value, dtype);
  // A type without infinity turns a value that is out of range into NaN, which is refused.
  return std::isnan(bits_to_float(bits, dtype)) == std::isnan(*value) ? Bits(bits) : Bits();
}

Json float_to_json(std::uint64_t bits, const DataType& dtype, int zarr_format) {
  const double value = bits_to_float(bits, dtype);
  if (std::isfinite(value)) return value;
  const bool named = std::isinf(value) || zarr_format == 2 ||
                     bits == float_to_bits(std::numeric_limits<double>::quiet_NaN(), dtype);
  return named ? Json(value).dump() : fmt::format("0x{:0{}x}", bits, 2 * dtype.size());
}

// Parses base64, or a list of byte values.
ParsedElement parse_bytes(const Json& json) {
  if (const std::string* text = json.if_string()) return from_base64(*text);
  if (json.if_array() == nullptr) return {};
  std::string bytes;
  for (const Json& item : *json.if_array()) {
    const Bits value = item.to_uint();
    if (!value || *value > UINT8_MAX) return {};
    bytes += static_cast<char>(*value);
  }
  return bytes;
}

ParsedElement padded(ParsedElement element, const DataType& dtype) {
  if (!element || dtype.has_variable_size()) return element;
  if (element->size() > dtype.size()) return {};
  element->resize(dtype.size());
  return element;
}

ParsedElement parse_text(const Json& json, const DataType& dtype) {
  const std::string* text = unboxed(json).if_string();
  if (text == nullptr || !is_valid_utf8(*text)) return {};
  if (dtype.kind() == kString) return *text;
  std::string element;
  for (const char32_t point : to_utf32(*text)) element += store_word(point, 4, dtype.byte_order());
  return padded(std::move(element), dtype);
}

Json utf32_to_json(std::string_view element, std::endian order) {
  std::u32string points;
  for (std::size_t at = 0; at < element.size(); at += 4) {
    points += static_cast<char32_t>(load_word(element.substr(at, 4), order));
  }
  points.erase(points.find_last_not_of(U'\0') + 1);
  return to_utf8(points);
}

ParsedElement parse_element(const Json& json, const DataType& dtype);

ParsedElement parse_complex(const Json& json, const DataType& dtype) {
  Json::Array parts = json.if_array() != nullptr ? *json.if_array() : Json::Array{json, 0};
  // Julia writes an object with these two members.
  if (const Json *re = json.find("re"), *im = json.find("im"); re != nullptr && im != nullptr) {
    parts = {*re, *im};
  }
  if (parts.size() != 2) return {};
  const ParsedElement real = parse_element(parts[0], part_type(dtype));
  const ParsedElement imaginary = parse_element(parts[1], part_type(dtype));
  return real && imaginary ? *real + *imaginary : ParsedElement();
}

ParsedElement parse_struct(const Json& json, const DataType& dtype) {
  if (json.if_string() != nullptr) return padded(parse_bytes(json), dtype);
  std::string element;
  for (const auto& [name, type, shape] : dtype.fields()) {
    const Json* value = json.find(name);
    const ParsedElement part = value != nullptr ? parse_element(*value, type) : ParsedElement();
    if (!part) return {};
    for (std::int64_t left = product(shape); left > 0; --left) element += *part;
  }
  return element;
}

Json struct_to_json(std::string_view element, const DataType& dtype) {
  Json::Object members;
  for (const auto& [name, type, shape] : dtype.fields()) {
    members.emplace_back(name, element_to_json(element.substr(0, type.size()), type));
    element.remove_prefix(type.size() * product(shape));
  }
  return Json::object(std::move(members));
}

ParsedElement parse_element(const Json& json, const DataType& dtype) {
  const auto word = [&](Bits bits) {
    return bits ? store_word(*bits, dtype.size(), dtype.byte_order()) : ParsedElement();
  };
  switch (dtype.kind()) {
    case kBool:
    case kInt:
    case kUint:
    case kDatetime:
    case kTimedelta:
      return word(integer_bits(json, dtype));
    case kFloat:
    case kNarrowFloat:
      return word(float_bits(json, dtype));
    case kComplex:
      return parse_complex(json, dtype);
    case kObject:
      return object_from_json(json, dtype);
    default:
      break;
  }
  // zarr-python 2 wrote 0 for a type of any kind. That means zeroed memory, except in a string of
  // variable size, where zarr-python 3 reads the number as text.
  if (dtype.kind() == kString && json.if_number() != nullptr) return json.if_number()->text;
  if (json.to_int() == 0) return padded("", dtype);
  if (dtype.kind() == kStruct) return parse_struct(json, dtype);
  if (dtype.kind() == kString || dtype.kind() == kFixedUtf32) return parse_text(json, dtype);
  ParsedElement bytes = parse_bytes(json);
  // R writes the characters themselves.
  if (!bytes && dtype.kind() == kFixedBytes && json.if_string() != nullptr)
    bytes = *json.if_string();
  return padded(std::move(bytes), dtype);
}

}  // namespace

std::string element_from_json(const Json& json, const DataType& dtype, std::string_view field) {
  ParsedElement element = parse_element(json, dtype);
  if (!element) refuse_field(field, fmt::format("a value of type {:.80}", dtype.name()), json);
  return *std::move(element);
}

Json element_to_json(std::string_view element, const DataType& dtype, int zarr_format) {
  const auto word = [&] { return load_word(element, dtype.byte_order()); };
  const auto component = [&](std::size_t i) {
    const DataType type = part_type(dtype);
    return element_to_json(element.substr(i * type.size(), type.size()), type, zarr_format);
  };
  switch (dtype.kind()) {
    case kBool:
      return word() != 0;
    case kUint:
      return word();
    case kInt:
    case kDatetime:
    case kTimedelta:
      return sign_extend(word(), dtype.size());
    case kFloat:
    case kNarrowFloat:
      return float_to_json(word(), dtype, zarr_format);
    case kComplex:
      return Json::array({component(0), component(1)});
    case kString:
      return element;
    case kObject:
      return object_to_json(element, dtype);
    case kFixedUtf32:
      return utf32_to_json(element, dtype.byte_order());
    case kFixedBytes:
      // TensorStore wants all the bytes of a v2 fill value.
      if (zarr_format == 3) element = element.substr(0, element.find_last_not_of('\0') + 1);
      return to_base64(element);
    case kStruct:
      return zarr_format == 2 ? to_base64(element) : struct_to_json(element, dtype);
    default:
      return to_base64(element);
  }
}

DataType part_type(const DataType& dtype) {
  return dtype.kind() == kComplex ? DataType(kFloat, dtype.size() / 2, dtype.byte_order()) : dtype;
}

std::string default_element(const DataType& dtype) {
  if (dtype.kind() == kDatetime || dtype.kind() == kTimedelta) {
    return store_word(kNotATime, dtype.size(), dtype.byte_order());
  }
  std::string zeros(dtype.has_variable_size() ? 0 : dtype.size(), '\0');
  return zeros;
}

}  // namespace blazarr
