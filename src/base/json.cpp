#include "blazarr/json.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/ascii.h"
#include "base/json_limits.h"
#include "base/surrogates.h"
#include "base/text.h"

namespace blazarr {
namespace {

std::string format_double(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  std::string text = fmt::format("{}", value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return text;
}

// "12" for "12" and "12.00"; nothing for a number that is written in another way.
std::optional<std::string_view> integer_digits(std::string_view text) {
  const std::size_t end = text.find_first_not_of("-0123456789");
  if (end == std::string_view::npos) return text;
  if (text[end] != '.' || text.find_first_not_of('0', end + 1) != std::string_view::npos) return {};
  return text.substr(0, end);
}

template <class T>
std::optional<T> to_integer(const Json& json) {
  const Json::Number* number = json.if_number();
  if (number == nullptr) return {};
  const std::optional<std::string_view> digits = integer_digits(number->text);
  if (digits && *digits != "-0") return parse_number<T>(*digits);
  const double value = json.to_double().value_or(0.5);
  const bool in_range = value >= static_cast<double>(std::numeric_limits<T>::min()) &&
                        value < std::ldexp(1.0, std::numeric_limits<T>::digits);
  if (!in_range || value != std::trunc(value)) return {};
  return static_cast<T>(value);
}

bool same_number(const Json& a, const Json& b) {
  if (a.if_number()->text == b.if_number()->text) return true;
  if (a.to_int() || b.to_int()) return a.to_int() == b.to_int();
  if (a.to_uint() || b.to_uint()) return a.to_uint() == b.to_uint();
  return a.to_double() == b.to_double();
}

std::vector<const Json::Member*> sorted_by_key(const Json::Object& members) {
  std::vector<const Json::Member*> sorted;
  sorted.reserve(members.size());
  for (const Json::Member& member : members) sorted.push_back(&member);
  std::ranges::sort(sorted, [](const auto* a, const auto* b) { return a->first < b->first; });
  return sorted;
}

class Writer {
 public:
  enum class Charset : std::uint8_t { kUtf8, kAscii };

  Writer(std::optional<int> indent, Charset charset) : indent_(indent), charset_(charset) {}

  std::string dump(const Json& value) && {
    write(value);
    return std::move(text_);
  }

 private:
  void write(const Json& value) {
    if (const Json::Array* items = value.if_array()) {
      write_all('[', *items, ']');
    } else if (const Json::Object* members = value.if_object()) {
      write_all('{', *members, '}');
    } else if (const std::string* string = value.if_string()) {
      write_string(*string);
    } else if (const Json::Number* number = value.if_number()) {
      text_ += number->text;
    } else if (const bool* flag = value.if_bool()) {
      text_ += *flag ? "true" : "false";
    } else {
      text_ += "null";
    }
  }

  void write(const Json::Member& member) {
    write_string(member.first);
    text_ += ": ";
    write(member.second);
  }

  template <class Items>
  void write_all(char open, const Items& items, char close) {
    text_ += open;
    check_json_depth(++depth_);
    for (const auto& item : items) {
      if (&item != items.data()) text_ += indent_ ? "," : ", ";
      break_line();
      write(item);
    }
    --depth_;
    if (!items.empty()) break_line();
    text_ += close;
  }

  void break_line() {
    if (!indent_) return;
    text_ += '\n';
    text_.append(depth_ * static_cast<std::size_t>(std::max(*indent_, 0)), ' ');
  }

  void write_string(std::string_view string) {
    if (!is_json_text(string)) {
      throw ArgumentError(
          fmt::format("JSON text must be UTF-8, and '{:.60}' is not", printable(string)));
    }
    text_ += '"';
    for (; !string.empty(); string.remove_prefix(1)) {
      const char c = string[0];
      if (c == '"' || c == '\\') {
        text_ += {'\\', c};
      } else if (c == '\n') {
        text_ += "\\n";
      } else if (static_cast<unsigned char>(c) < 0x20) {
        write_escape(static_cast<char32_t>(c));
      } else if (const std::optional<char32_t> surrogate = leading_surrogate(string)) {
        write_escape(*surrogate);
        string.remove_prefix(kSurrogateSize - 1);
      } else if (charset_ == Charset::kAscii && static_cast<unsigned char>(c) >= 0x80) {
        const int size = std::countl_one(static_cast<unsigned char>(c));
        write_escape(to_utf32(string.substr(0, size)).front());
        string.remove_prefix(size - 1);
      } else {
        text_ += c;
      }
    }
    text_ += '"';
  }

  // An escape holds 16 bits, so a larger code point takes a pair of surrogates.
  void write_escape(char32_t point) {
    if (point > 0xFFFF) {
      write_escape(0xD800 + ((point - 0x10000) >> 10U));
      point = 0xDC00 + (point & 0x3FFU);
    }
    text_ += fmt::format("\\u{:04x}", static_cast<int>(point));
  }

  std::optional<int> indent_;
  Charset charset_;
  std::size_t depth_ = 0;
  std::string text_;
};

}  // namespace

// Out of line: they are large, and inlining them draws false warnings from g++ 12.
Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(const Json& other) = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

Json::Json(double value) : value_(Number{format_double(value)}) {}

Json Json::array(Array items) {
  Json json;
  json.value_ = std::move(items);
  return json;
}

Json Json::object(Object members) {
  Json json;
  json.value_ = std::move(members);
  return json;
}

std::string Json::dump(std::optional<int> indent) const {
  return Writer(indent, Writer::Charset::kUtf8).dump(*this);
}

std::string Json::dump_ascii(std::optional<int> indent) const {
  return Writer(indent, Writer::Charset::kAscii).dump(*this);
}

std::optional<std::int64_t> Json::to_int() const { return to_integer<std::int64_t>(*this); }

std::optional<std::uint64_t> Json::to_uint() const { return to_integer<std::uint64_t>(*this); }

std::optional<double> Json::to_double() const {
  const Number* number = if_number();
  if (number == nullptr) return {};
  const std::string& text = number->text;
  double value = 0;
  const std::errc error = std::from_chars(text.data(), text.data() + text.size(), value).ec;
  if (error == std::errc()) return value;
  if (error != std::errc::result_out_of_range) return {};
  const std::size_t exponent = text.find_first_of("eE");
  const bool tiny = exponent == std::string::npos ? text[text.find_first_not_of('-')] == '0'
                                                  : text[exponent + 1] == '-';
  return std::copysign(tiny ? 0 : std::numeric_limits<double>::infinity(), text[0] == '-' ? -1 : 1);
}

const Json* Json::find(std::string_view key) const {
  const Object* members = if_object();
  if (members == nullptr) return nullptr;
  const auto found = std::ranges::find(*members, key, &Member::first);
  return found == members->end() ? nullptr : &found->second;
}

Json* Json::find(std::string_view key) {
  return const_cast<Json*>(std::as_const(*this).find(key));  // NOLINT(*-const-cast)
}

void Json::set(std::string_view key, Json value) {
  if (is_null()) value_ = Object();
  if (Json* existing = find(key)) {
    *existing = std::move(value);
  } else if (Object* members = if_object()) {
    members->emplace_back(key, std::move(value));
  } else {
    throw ArgumentError(fmt::format("cannot set '{}' in JSON that is not an object", key));
  }
}

bool Json::erase(std::string_view key) {
  Object* members = if_object();
  return members != nullptr &&
         std::erase_if(*members, [&](const Member& member) { return member.first == key; }) > 0;
}

bool Json::operator==(const Json& other) const {
  if (value_.index() != other.value_.index()) return false;
  if (if_number() != nullptr) return same_number(*this, other);
  if (const bool* flag = if_bool()) return *flag == *other.if_bool();
  if (const std::string* string = if_string()) return *string == *other.if_string();
  if (const Array* items = if_array()) return *items == *other.if_array();
  if (const Object* members = if_object()) {
    return std::ranges::equal(sorted_by_key(*members), sorted_by_key(*other.if_object()),
                              [](const Member* a, const Member* b) { return *a == *b; });
  }
  return true;
}

}  // namespace blazarr
