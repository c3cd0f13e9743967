#include "codec/codec_settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "blazarr/errors.h"
#include "format/json_fields.h"

namespace blazarr {
namespace {

// Some writers put a number or a flag in a string, or in a list of one item.
Json as_number(const Json& value) {
  const Json& item = unboxed(value);
  if (item == Json("true") || item == Json("false")) return item == Json("true");
  return unquoted(item);
}

std::optional<std::int64_t> integer_in(const Json& value, std::int64_t least, std::int64_t most) {
  const std::optional<std::int64_t> number = as_number(value).to_int();
  return number && *number >= least && *number <= most ? number : std::nullopt;
}

}  // namespace

const Json* CodecSettings::find(std::string_view name) const {
  return optional_field(configuration_, name);
}

const Json& CodecSettings::require(std::string_view name) const {
  const Json* value = find(name);
  if (value == nullptr) throw MetadataError(fmt::format("the setting '{}' is missing", name));
  return *value;
}

std::int64_t CodecSettings::integer(std::string_view name, std::int64_t least, std::int64_t most,
                                    std::optional<std::int64_t> fallback) const {
  if (fallback && find(name) == nullptr) return *fallback;
  if (const auto number = integer_in(require(name), least, most)) return *number;
  refuse(name, fmt::format("an integer from {} to {}", least, most));
}

Shape CodecSettings::integers(std::string_view name, std::int64_t least, std::int64_t most) const {
  const Json::Array* list = require(name).if_array();
  if (list == nullptr) refuse(name, "a list of integers");
  Shape numbers;
  for (const Json& item : *list) {
    const auto number = integer_in(item, least, most);
    if (!number) refuse(name, fmt::format("a list of integers from {} to {}", least, most));
    numbers.push_back(*number);
  }
  return numbers;
}

double CodecSettings::number(std::string_view name, std::optional<double> fallback) const {
  if (fallback && find(name) == nullptr) return *fallback;
  if (const auto value = as_number(require(name)).to_double()) return *value;
  refuse(name, "a number");
}

bool CodecSettings::flag(std::string_view name, std::optional<bool> fallback) const {
  if (fallback && find(name) == nullptr) return *fallback;
  const Json value = as_number(require(name));
  if (const bool* truth = value.if_bool()) return *truth;
  if (const auto number = integer_in(value, 0, 1)) return *number == 1;
  refuse(name, "true or false");
}

std::string CodecSettings::text(std::string_view name,
                                std::optional<std::string_view> fallback) const {
  if (fallback && find(name) == nullptr) return std::string(*fallback);
  if (const std::string* value = require(name).if_string()) return *value;
  refuse(name, "a string");
}

std::size_t CodecSettings::choice(std::string_view name,
                                  std::initializer_list<std::string_view> choices,
                                  std::optional<std::size_t> fallback) const {
  if (fallback && find(name) == nullptr) return *fallback;
  if (const std::string* value = require(name).if_string()) {
    const auto* found = std::ranges::find(choices, *value);
    if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
  }
  refuse(name, fmt::format("one of '{}'", fmt::join(std::span(choices), "', '")));
}

void CodecSettings::refuse(std::string_view name, std::string_view expected) const {
  const Json* value = find(name);
  throw MetadataError(fmt::format("the setting '{}' must be {}, not {}", name, expected,
                                  value == nullptr ? "null" : excerpt(*value)));
}

}  // namespace blazarr
