// Shows an element, such as a fill value, in a form that people can read.
#include <fmt/format.h>

#include <chrono>
#include <cmath>

#include "base/arithmetic.h"
#include "base/text.h"
#include "blazarr/errors.h"
#include "format/fill_value.h"
#include "format/object_type.h"

namespace blazarr {
namespace {

using enum DataType::Kind;

Json describe_float(const DataType& dtype, std::string_view element) {
  Json exact = element_to_json(element, dtype, 2);
  if (const std::string* name = exact.if_string()) return Json::Number{*name};
  const double value = exact.to_double().value_or(0);
  constexpr int kDigitsOfFloat32 = 9;
  for (int digits = 1; dtype.size() < sizeof(double) && digits <= kDigitsOfFloat32; ++digits) {
    const Json rounded = Json::Number{fmt::format("{:.{}g}", value, digits)};
    const double candidate = rounded.to_double().value_or(0);
    // A whole number keeps all its digits: 65504 is easier to recognise than 65500.
    if (value == std::trunc(value) && std::abs(value) < 1e7 && candidate != value) continue;
    try {
      if (element_from_json(rounded, dtype) == element) return candidate;
    } catch (const MetadataError&) {  // NOLINT(bugprone-empty-catch): rounded out of range
    }
  }
  return exact;
}

// Divides `value` in place, rounding down, and returns the remainder, which is not negative.
std::int64_t take_remainder(std::int64_t& value, std::int64_t divisor) {
  const std::int64_t remainder = (value % divisor + divisor) % divisor;
  value = value / divisor - (value % divisor < 0 ? 1 : 0);
  return remainder;
}

// Returns nothing for a unit or a year that the calendar does not cover.
std::optional<std::string> iso_time(std::int64_t ticks, std::string_view unit) {
  constexpr std::int64_t kMostDays = 10'000'000;
  std::string clock;
  const auto take = [&](char separator, std::int64_t per_next_unit, int digits) {
    clock.insert(0,
                 fmt::format("{}{:0{}}", separator, take_remainder(ticks, per_next_unit), digits));
  };
  if (unit == "ms") take('.', 1'000, 3);
  if (unit == "us") take('.', 1'000'000, 6);
  if (unit == "ns") take('.', 1'000'000'000, 9);
  if (unit == "s" || !clock.empty()) take(':', 60, 2);
  if (unit == "m" || !clock.empty()) take(':', 60, 2);
  if (unit == "h" || !clock.empty()) take('T', 24, 2);
  if (ticks < -kMostDays || ticks > kMostDays) return {};
  if (unit == "M") clock = fmt::format("-{:02}", take_remainder(ticks, 12) + 1);
  if (unit == "M" || unit == "Y") return fmt::format("{:04}{}", 1970 + ticks, clock);
  if (unit != "D" && clock.empty()) return {};
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(ticks))};
  return fmt::format("{:04}-{:02}-{:02}{}", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), clock);
}

std::string describe_time(const DataType& dtype, std::string_view element) {
  const std::int64_t count = element_to_json(element, dtype).to_int().value_or(INT64_MIN);
  if (count == INT64_MIN) return "NaT";
  const std::optional<std::int64_t> ticks = checked_multiply(count, dtype.time_scale());
  if (!ticks) return fmt::format("{} x {} {}", count, dtype.time_scale(), dtype.time_unit());
  const auto iso = dtype.kind() == kDatetime ? iso_time(*ticks, dtype.time_unit()) : std::nullopt;
  return iso ? *iso : fmt::format("{} {}", *ticks, dtype.time_unit());
}

Json describe_list(const DataType& dtype, std::string_view elements) {
  Json::Array items;
  for (std::size_t at = 0; at < elements.size(); at += dtype.size()) {
    items.push_back(describe_element(dtype, elements.substr(at, dtype.size())));
  }
  return Json::array(std::move(items));
}

Json describe_struct(const DataType& dtype, std::string_view element) {
  Json::Object members;
  for (const auto& [name, type, shape] : dtype.fields()) {
    const std::string_view part = element.substr(0, type.size() * product(shape));
    members.emplace_back(name,
                         shape.empty() ? describe_element(type, part) : describe_list(type, part));
    element.remove_prefix(part.size());
  }
  return Json::object(std::move(members));
}

std::string as_text(std::string_view text) {
  return is_valid_utf8(text) ? std::string(text) : printable(text);
}

}  // namespace

Json describe_element(const DataType& dtype, std::string_view element) {
  if (!dtype.has_variable_size() && element.size() != dtype.size()) {
    throw ArgumentError(fmt::format("an element of type {} has {} bytes, not {}", dtype.name(),
                                    dtype.size(), element.size()));
  }
  switch (dtype.kind()) {
    case kFloat:
    case kNarrowFloat:
      return describe_float(dtype, element);
    case kComplex:
      return describe_list(part_type(dtype), element);
    case kDatetime:
    case kTimedelta:
      return describe_time(dtype, element);
    case kFixedBytes:
      return printable(element.substr(0, element.find_last_not_of('\0') + 1));
    case kRaw:
    case kBytes:
      return printable(element);
    case kString:
      return as_text(element);
    case kFixedUtf32:
      return as_text(*element_to_json(element, dtype).if_string());
    case kObject:
      if (object_codec_of(dtype) != ObjectCodec::kArray) return element_to_json(element, dtype);
      return describe_list(array_item_type(dtype), element);
    case kStruct:
      return describe_struct(dtype, element);
    default:
      return element_to_json(element, dtype);
  }
}

}  // namespace blazarr
