#include "blazarr/data_type.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

#include "base/arithmetic.h"
#include "base/text.h"
#include "blazarr/errors.h"
#include "format/data_type_json.h"
#include "format/json_fields.h"
#include "kernel/narrow_float.h"

namespace blazarr {

struct DataType::Details {
  std::string_view name = {};  // a narrow float's, or a time unit
  std::int64_t time_scale = 1;
  std::vector<Field> fields = {};
  Json object_codec = {};

  bool operator==(const Details&) const = default;
};

namespace {

using Kind = DataType::Kind;
using enum DataType::Kind;

// Opening an array allocates one element, the fill value, so its size needs a limit.
constexpr std::uint64_t kMaxElementSize = 64 * kMiB;

struct NamedType {
  std::string_view name;
  Kind kind;
  std::size_t size;
};

constexpr std::array<NamedType, 17> kNamedTypes = {{
    {"bool", kBool, 1},
    {"int8", kInt, 1},
    {"int16", kInt, 2},
    {"int32", kInt, 4},
    {"int64", kInt, 8},
    {"uint8", kUint, 1},
    {"uint16", kUint, 2},
    {"uint32", kUint, 4},
    {"uint64", kUint, 8},
    {"float16", kFloat, 2},
    {"float32", kFloat, 4},
    {"float64", kFloat, 8},
    {"complex64", kComplex, 8},
    {"complex128", kComplex, 16},
    {"string", kString, sizeof(std::string_view)},
    {"bytes", kBytes, sizeof(std::string_view)},
    {"variable_length_bytes", kBytes, sizeof(std::string_view)},
}};

using Letter = std::pair<char, Kind>;
constexpr std::array<Letter, 10> kNumpyLetters = {{
    {'b', kBool},
    {'i', kInt},
    {'u', kUint},
    {'f', kFloat},
    {'c', kComplex},
    {'M', kDatetime},
    {'m', kTimedelta},
    {'S', kFixedBytes},
    {'U', kFixedUtf32},
    {'V', kRaw},
}};

constexpr std::array<std::string_view, 14> kTimeUnits = {
    "generic", "Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns", "ps", "fs", "as"};

bool is_time(Kind kind) { return kind == kDatetime || kind == kTimedelta; }

bool has_byte_order(Kind kind, std::size_t size) {
  return size > 1 && kind != kFixedBytes && kind != kRaw && kind != kString && kind != kBytes &&
         kind != kStruct && kind != kObject;
}

const NamedType* find_named(Kind kind, std::size_t size) {
  const auto* found = std::ranges::find_if(
      kNamedTypes, [&](const NamedType& type) { return type.kind == kind && type.size == size; });
  return found == kNamedTypes.end() ? nullptr : found;
}

std::size_t checked_element_size(std::uint64_t size) {
  if (size == 0) throw UnsupportedError("data types with a size of 0 bytes are not supported");
  if (size > kMaxElementSize) {
    throw LimitError(fmt::format("the data type's size, {}, is past the limit of {}",
                                 format_size(size), format_size(kMaxElementSize)));
  }
  return size;
}

// Removes the number that `text` begins with.
std::optional<std::uint64_t> take_number(std::string_view& text) {
  std::uint64_t number = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return {};
  text.remove_prefix(stop - text.data());
  return number;
}

struct TimeStep {
  std::string_view unit = kTimeUnits[0];
  std::int64_t scale = 1;
};

// Parses "", "[ns]" or "[10ms]".
std::optional<TimeStep> parse_time_step(std::string_view text) {
  if (text.empty()) return TimeStep{};
  if (!text.starts_with('[') || !text.ends_with(']')) return {};
  text = text.substr(1, text.size() - 2);
  const std::uint64_t scale = take_number(text).value_or(1);
  const auto* unit = std::ranges::find(kTimeUnits, text == "\u03bcs" ? "us" : text);
  if (unit == kTimeUnits.end() || scale == 0 || scale > INT32_MAX) return {};
  return TimeStep{*unit, static_cast<std::int64_t>(scale)};
}

// Removes a NumPy type string from `text`, up to any time unit.
std::optional<DataType> take_numpy_type(std::string_view& text) {
  const std::endian order = text.starts_with('>') ? std::endian::big : std::endian::little;
  if (text.find_first_of("<>|=") == 0) text.remove_prefix(1);
  if (text.empty()) return {};
  const auto* letter = std::ranges::find(kNumpyLetters, text[0], &Letter::first);
  text.remove_prefix(1);
  const std::optional<std::uint64_t> count = take_number(text);
  if (letter == kNumpyLetters.end() || !count) return {};
  const Kind kind = letter->second;
  if (kind == kFixedBytes || kind == kFixedUtf32 || kind == kRaw) {
    const std::uint64_t size = saturating_multiply(*count, kind == kFixedUtf32 ? 4 : 1);
    return DataType(kind, checked_element_size(size), order);
  }
  if (is_time(kind) ? *count != 8 : find_named(kind, *count) == nullptr) return {};
  return DataType(kind, *count, order);
}

std::string describe_fields(std::span<const DataType::Field> fields) {
  std::vector<std::string> parts;
  for (const auto& [name, type, shape] : fields) {
    parts.push_back(name + ": " + type.name() + (shape.empty() ? "" : format_shape(shape)));
  }
  return fmt::format("struct({})", fmt::join(parts, ", "));
}

}  // namespace

DataType::DataType(Kind kind, std::size_t size, std::endian byte_order)
    : kind_(kind),
      byte_order_(has_byte_order(kind, size) ? byte_order : std::endian::native),
      size_(size) {}

DataType DataType::parse(std::string_view name) {
  const auto* named = std::ranges::find(kNamedTypes, name, &NamedType::name);
  if (named != kNamedTypes.end()) return {named->kind, named->size};
  if (const NarrowFloat* format = NarrowFloat::find(name)) {
    DataType type(kNarrowFloat, format->size());
    type.details_ = std::make_shared<Details>(Details{.name = format->name});
    return type;
  }
  std::string_view rest = name;
  if (rest.starts_with('r')) {
    rest.remove_prefix(1);
    const std::optional<std::uint64_t> bits = take_number(rest);
    if (!bits || *bits % 8 != 0 || !rest.empty()) refuse_unsupported("data type", name);
    return {kRaw, checked_element_size(*bits / 8)};
  }
  std::optional<DataType> type = take_numpy_type(rest);
  const std::optional<TimeStep> step = parse_time_step(rest);
  if (!type || !step || (!rest.empty() && !is_time(type->kind_)))
    refuse_unsupported("data type", name);
  if (step->unit != kTimeUnits[0]) {
    type->details_ =
        std::make_shared<Details>(Details{.name = step->unit, .time_scale = step->scale});
  }
  return *type;
}

DataType DataType::structure(std::vector<Field> fields) {
  std::uint64_t size = 0;
  std::set<std::string_view> names;
  for (const auto& [name, type, shape] : fields) {
    // NumPy lists padding as fields with no name.
    if (!name.empty() && !names.insert(name).second) {
      throw MetadataError(fmt::format("the data type has two fields called '{}'", name));
    }
    const std::optional<std::int64_t> count = checked_product(shape);
    if (type.has_variable_size() || shape.size() > kMaxRank || !count ||
        std::ranges::any_of(shape, [](std::int64_t edge) { return edge < 1; })) {
      throw MetadataError(fmt::format("the data type's field '{}' needs a fixed size", name));
    }
    size = saturating_add(size, saturating_multiply(type.size(), *count));
  }
  DataType type(kStruct, checked_element_size(size));
  type.details_ = std::make_shared<Details>(Details{.fields = std::move(fields)});
  return type;
}

DataType DataType::objects(Json codec) {
  as_string(required_field(codec, "id"), "id");
  DataType type(kObject, sizeof(std::string_view));
  type.details_ = std::make_shared<Details>(Details{.object_codec = std::move(codec)});
  return type;
}

DataType DataType::with_byte_order(std::endian order) const {
  DataType type(kind_, size_, order);
  type.details_ = details_;
  if (kind_ == kStruct && details_) {
    Details details = *details_;
    for (Field& field : details.fields) field.type = field.type.with_byte_order(order);
    type.details_ = std::make_shared<Details>(std::move(details));
  }
  return type;
}

std::string DataType::name() const {
  if (kind_ == kNarrowFloat) return std::string(details_ ? details_->name : "narrow float");
  if (kind_ == kStruct) return describe_fields(fields());
  if (const Json* id = object_codec().find("id"))
    return "object(" + printable(*id->if_string()) + ")";
  if (kind_ == kRaw) return fmt::format("r{}", size_ * 8);
  const NamedType* named = find_named(kind_, size_);
  if (named != nullptr && byte_order_ == std::endian::native) return std::string(named->name);
  return numpy_type_string(*this);
}

std::string_view DataType::time_unit() const { return details_ ? details_->name : kTimeUnits[0]; }

std::int64_t DataType::time_scale() const { return details_ ? details_->time_scale : 1; }

std::span<const DataType::Field> DataType::fields() const {
  return details_ ? details_->fields : std::span<const Field>();
}

const Json& DataType::object_codec() const {
  // Never destroyed: a static object's destructor may open an array.
  static const Json& none = *new Json();
  return details_ ? details_->object_codec : none;
}

bool DataType::operator==(const DataType& other) const {
  return kind_ == other.kind_ && size_ == other.size_ && byte_order_ == other.byte_order_ &&
         (details_ == other.details_ ||
          (details_ && other.details_ && *details_ == *other.details_));
}

std::string numpy_type_string(const DataType& dtype) {
  const Kind kind = dtype.kind();
  if (kind == kNarrowFloat) return dtype.name();
  const auto* letter = std::ranges::find(kNumpyLetters, kind, &Letter::second);
  if (letter == kNumpyLetters.end()) return "|O";
  const char order = dtype.byte_order() == std::endian::big ? '>' : '<';
  std::string text = fmt::format("{}{}{}", has_byte_order(kind, dtype.size()) ? order : '|',
                                 letter->first, dtype.size() / (kind == kFixedUtf32 ? 4 : 1));
  if (is_time(kind) && dtype.time_unit() != kTimeUnits[0]) {
    const std::int64_t scale = dtype.time_scale();
    text += fmt::format("[{}{}]", scale == 1 ? "" : std::to_string(scale), dtype.time_unit());
  }
  return text;
}

}  // namespace blazarr
