// nlohmann-json checks the grammar and decodes strings. Numbers are taken from the source text, so
// that they keep their digits. Python writes two things that nlohmann-json refuses: numbers beyond
// a double, and lone surrogates. Both are masked before parsing.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <numeric>

#include "base/ascii.h"
#include "base/json_limits.h"
#include "base/text.h"
#include "blazarr/json.h"

namespace blazarr {
namespace {

bool starts_number(char c) { return (c >= '0' && c <= '9') || c == '-' || c == 'N' || c == 'I'; }

bool continues_number(char c) {
  return starts_number(c) || (c >= 'a' && c <= 'z') || c == '.' || c == '+' || c == 'E';
}

// Removes the next number from JSON text, with all that is before it. Returns the number, or an
// empty view at the end of the text.
std::string_view take_json_number(std::string_view& text) {
  std::size_t at = 0;
  while (at < text.size() && !starts_number(text[at])) {
    if (text[at++] != '"') continue;
    while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
    ++at;
  }
  text.remove_prefix(std::min(at, text.size()));
  const std::string_view number(text.begin(), std::ranges::find_if_not(text, continues_number));
  text.remove_prefix(number.size());
  return number;
}

bool is_beyond_double(std::string_view number) {
  if (number == "NaN" || number == "Infinity" || number == "-Infinity") return true;
  double value = 0;
  const auto [stop, error] = std::from_chars(number.data(), number.data() + number.size(), value);
  return stop == number.data() + number.size() && error == std::errc::result_out_of_range;
}

// Returns a copy of `text` in which each number beyond a double is a 0, padded with spaces. Returns
// an empty string if there is no such number.
std::string mask_numbers(std::string_view text) {
  std::string masked;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view number = take_json_number(rest);
    if (!is_beyond_double(number)) continue;
    if (masked.empty()) masked = text;
    const auto at = static_cast<std::size_t>(number.data() - text.data());
    masked.replace(at, number.size(), number.size(), ' ');
    masked[at] = '0';
  }
  return masked;
}

// Replaces each lone surrogate with U+FFFD, and later restores what each U+FFFD stood for.
class SurrogateMask {
 public:
  // `masked` is empty, or a copy of `text` with other things masked.
  SurrogateMask(std::string_view text, std::string& masked) {
    if (text.find("\\u") == std::string_view::npos) return;
    for (std::size_t at = 0; at < text.size(); ++at) {
      if (text.substr(at).starts_with(kStandIn)) originals_ += U'\uFFFD';
      if (text[at] != '\\') continue;
      const char32_t unit = escaped_unit(text.substr(at));
      if (is_high(unit) && is_low(escaped_unit(text.substr(at + kEscape.size())))) {
        at += kEscape.size();
      } else if (is_high(unit) || is_low(unit) || unit == U'\uFFFD') {
        originals_ += unit;
        if (masked.empty()) masked = text;
        masked.replace(at, kEscape.size(), kEscape);
      }
      ++at;  // what is escaped may be a backslash
    }
  }

  std::string restore(std::string text) {
    for (std::size_t at = 0; next_ < originals_.size(); at += kStandIn.size()) {
      at = text.find(kStandIn, at);
      if (at == std::string::npos) break;
      text.replace(at, kStandIn.size(), to_utf8({&originals_[next_++], 1}));
    }
    return text;
  }

 private:
  static constexpr std::string_view kStandIn = "\xEF\xBF\xBD";
  static constexpr std::string_view kEscape = "\\ufffd";

  static bool is_high(char32_t unit) { return unit >= 0xD800 && unit < 0xDC00; }
  static bool is_low(char32_t unit) { return unit >= 0xDC00 && unit < 0xE000; }

  // The UTF-16 unit whose escape begins `text`, or 0 if there is none.
  static char32_t escaped_unit(std::string_view text) {
    if (text.size() < kEscape.size() || !text.starts_with("\\u")) return 0;
    return parse_number<std::uint16_t>(text.substr(2, 4), 16).value_or(0);
  }

  std::u32string originals_;
  std::size_t next_ = 0;
};

// As in Python, a repeated key keeps its first place and its last value.
void drop_repeated_keys(Json::Object& members) {
  if (members.size() < 2) return;
  std::vector<std::size_t> order(members.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
    return std::tie(members[a].first, a) < std::tie(members[b].first, b);
  });
  std::vector<bool> dropped;
  for (std::size_t first = 0, i = 1; i < order.size(); ++i) {
    if (members[order[i]].first != members[order[first]].first) {
      first = i;
      continue;
    }
    members[order[first]].second = std::move(members[order[i]].second);
    dropped.resize(members.size());
    dropped[order[i]] = true;
  }
  if (dropped.empty()) return;
  Json::Object kept;
  for (std::size_t i = 0; i < members.size(); ++i) {
    if (!dropped[i]) kept.push_back(std::move(members[i]));
  }
  members = std::move(kept);
}

// Receives nlohmann-json's SAX events.
class TreeBuilder {
 public:
  TreeBuilder(std::string_view text, SurrogateMask surrogates)
      : unscanned_(text), surrogates_(std::move(surrogates)) {}

  Json take() { return std::move(root_); }

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t /*value*/) { return add_number(); }
  bool number_unsigned(std::uint64_t /*value*/) { return add_number(); }
  bool number_float(double /*value*/, const std::string& /*text*/) { return add_number(); }
  bool string(const std::string& value) { return add(surrogates_.restore(value)); }
  static bool binary(const nlohmann::json::binary_t& /*value*/) { return false; }
  bool start_array(std::size_t /*size*/) { return open(Json::array()); }
  bool end_array() { return close(); }
  bool start_object(std::size_t /*size*/) { return open(Json::object()); }

  bool key(const std::string& name) {
    open_.back().if_object()->emplace_back(surrogates_.restore(name), nullptr);
    return true;
  }

  bool end_object() {
    drop_repeated_keys(*open_.back().if_object());
    return close();
  }

  [[noreturn]] static bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                                       const std::exception& error) {
    // The message begins with a tag in brackets, and may end with a token of any length.
    std::string_view message = error.what();
    message.remove_prefix(message.find("] ") + 2);
    message = message.substr(0, message.find("; last read"));
    throw MetadataError("invalid JSON: " + std::string(message.substr(0, 200)));
  }

 private:
  bool add_number() { return add(Json::Number{std::string(take_json_number(unscanned_))}); }

  bool add(Json value) {
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (Json::Array* items = open_.back().if_array()) {
      items->push_back(std::move(value));
    } else {
      open_.back().if_object()->back().second = std::move(value);
    }
    return true;
  }

  bool open(Json container) {
    open_.push_back(std::move(container));
    check_json_depth(open_.size());
    return true;
  }

  bool close() {
    Json container = std::move(open_.back());
    open_.pop_back();
    return add(std::move(container));
  }

  // The text after the last number.
  std::string_view unscanned_;
  SurrogateMask surrogates_;
  std::vector<Json> open_;
  Json root_;
};

}  // namespace

Json Json::parse(std::string_view text) {
  // nlohmann-json would take a NUL for the end of the text, and miss any damage after it.
  if (text.find('\0') != std::string_view::npos) throw MetadataError("invalid JSON: a NUL byte");
  std::string masked = mask_numbers(text);
  TreeBuilder builder(text, SurrogateMask(text, masked));
  const std::string_view plain = masked.empty() ? text : masked;
  nlohmann::json::sax_parse(plain.begin(), plain.end(), &builder);
  return builder.take();
}

}  // namespace blazarr
