// JSON values, for attributes, codec settings and metadata documents.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "blazarr/common.h"

namespace blazarr {

/// A JSON value that survives a rewrite: objects keep their order and numbers keep their digits.
///
///     Json attributes = Json::object({{"units", "m/s"}, {"range", Json::array({0, 40.5})}});
class BLAZARR_API Json {
 public:
  using Array = std::vector<Json>;
  using Member = std::pair<std::string, Json>;
  using Object = std::vector<Member>;

  /// A number as it is written, which may also be `NaN`, `Infinity` or `-Infinity`.
  struct Number {
    std::string text;
  };

  Json() = default;
  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(const Json& other);
  Json& operator=(Json&& other) noexcept;
  ~Json();

  // NOLINTBEGIN(google-explicit-constructor): values convert, so that literals read as JSON
  Json(std::nullptr_t) {}
  Json(bool value) : value_(value) {}
  template <std::integral T>
  Json(T value) : value_(Number{std::to_string(value)}) {}
  Json(double value);
  Json(Number value) : value_(std::move(value)) {}
  Json(const char* value) : value_(std::string(value)) {}
  Json(std::string_view value) : value_(std::string(value)) {}
  Json(std::string value) : value_(std::move(value)) {}
  // NOLINTEND(google-explicit-constructor)

  static Json array(Array items = {});
  static Json object(Object members = {});

  /// Also accepts a byte-order mark and bare `NaN` and `Infinity`. Of duplicate keys, the last
  /// wins. Throws `MetadataError`, or `LimitError` past 256 levels.
  static Json parse(std::string_view text);

  /// On one line, or with `indent` spaces a level. Throws for what `parse` would refuse:
  /// `ArgumentError` for a string that is not UTF-8, and `LimitError` past 256 levels.
  std::string dump(std::optional<int> indent = std::nullopt) const;
  /// The same, with `\u` escapes for all but ASCII, as Python's `json` writes by default.
  std::string dump_ascii(std::optional<int> indent = std::nullopt) const;

  bool is_null() const { return std::holds_alternative<std::monostate>(value_); }

  // Each of these gives nothing if the value is of another type.
  const bool* if_bool() const { return std::get_if<bool>(&value_); }
  const Number* if_number() const { return std::get_if<Number>(&value_); }
  const std::string* if_string() const { return std::get_if<std::string>(&value_); }
  const Array* if_array() const { return std::get_if<Array>(&value_); }
  Array* if_array() { return std::get_if<Array>(&value_); }
  const Object* if_object() const { return std::get_if<Object>(&value_); }
  Object* if_object() { return std::get_if<Object>(&value_); }

  /// The number, if it is whole and in range.
  std::optional<std::int64_t> to_int() const;
  std::optional<std::uint64_t> to_uint() const;
  std::optional<double> to_double() const;

  /// An object's member, or null if there is no such member or this is no object.
  const Json* find(std::string_view key) const;
  Json* find(std::string_view key);
  /// Replaces or adds a member. A null value becomes an object first.
  void set(std::string_view key, Json value);
  /// Whether there was such a member.
  bool erase(std::string_view key);

  /// Numbers compare by value, NaN equals NaN, and the order of members does not count.
  bool operator==(const Json& other) const;

 private:
  std::variant<std::monostate, bool, Number, std::string, Array, Object> value_;
};

}  // namespace blazarr
