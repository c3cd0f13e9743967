#include "value_parsers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "blazarr/text.h"

namespace blazarr::cli {
namespace {

constexpr std::string_view kKeep = "keep";

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

// A separator inside square brackets does not split.
std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  int depth = 0;
  std::size_t start = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    depth += text[at] == '[' ? 1 : text[at] == ']' ? -1 : 0;
    if (text[at] != separator || depth != 0) continue;
    parts.push_back(trimmed(text.substr(start, at - start)));
    start = at + 1;
  }
  parts.push_back(trimmed(text.substr(start)));
  return parts;
}

// As in Python, a comma may follow the last item.
std::vector<std::string_view> items_of(std::string_view text) {
  std::vector<std::string_view> items = split(text, ',');
  if (items.back().empty()) items.pop_back();
  return items;
}

std::string_view without_brackets(std::string_view text, char opening, char closing) {
  text = trimmed(text);
  return text.starts_with(opening) && text.ends_with(closing) ? text.substr(1, text.size() - 2)
                                                              : text;
}

std::optional<std::int64_t> to_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

std::int64_t parse_integer(std::string_view text) {
  if (const std::optional<std::int64_t> value = to_integer(text)) return *value;
  throw ArgumentError(fmt::format("expected a whole number, not '{}'", text));
}

// Takes "name=" off each item. Either all have one, or none.
std::vector<std::string> take_names(std::vector<std::string_view>& items) {
  std::vector<std::string> names;
  for (std::string_view& item : items) {
    const std::size_t equals = item.rfind('=');
    if (equals == std::string_view::npos) continue;
    names.emplace_back(trimmed(item.substr(0, equals)));
    item = trimmed(item.substr(equals + 1));
  }
  if (names.empty() || names.size() == items.size()) return names;
  throw ArgumentError("name the dimension of every item, or of none");
}

Json setting_value(std::string_view text) {
  try {
    return Json::parse(text);
  } catch (const MetadataError&) {
    return text;
  }
}

Json parse_codec(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ':');
  const std::string_view name = parts[0];
  if (parts.size() == 1) return name;
  Json settings = Json::object();
  for (const std::string_view part : std::span(parts).subspan(1)) {
    if (const std::size_t equals = part.find('='); equals != std::string_view::npos) {
      settings.set(part.substr(0, equals), setting_value(part.substr(equals + 1)));
    } else if (name == "blosc" && !to_integer(part)) {
      settings.set(part.ends_with("shuffle") ? "shuffle" : "cname", part);
    } else {
      settings.set(name == "blosc"  ? "clevel"
                   : name == "lzma" ? "preset"
                                    : "level",
                   parse_integer(part));
    }
  }
  return Json::object({{"name", name}, {"configuration", settings}});
}

Index parse_index(std::string_view text, std::deque<Shape>& lists) {
  if (text == "...") return Ellipsis();
  if (text == "None") return NewAxis();
  if (text.starts_with('[') && text.ends_with(']')) {
    Shape& list = lists.emplace_back();
    for (const std::string_view item : items_of(without_brackets(text, '[', ']'))) {
      list.push_back(parse_integer(item));
    }
    return Indices::of(list);
  }
  const std::vector<std::string_view> parts = split(text, ':');
  if (parts.size() == 1) return parse_integer(text);
  if (parts.size() > 3)
    throw ArgumentError(fmt::format("a slice is start:stop:step, not '{}'", text));
  const auto part = [&](std::size_t i) {
    return i < parts.size() && !parts[i].empty() ? std::optional(parse_integer(parts[i]))
                                                 : std::nullopt;
  };
  return Slice{.start = part(0), .stop = part(1), .step = part(2).value_or(1)};
}

}  // namespace

Selection parse_selection(std::string_view text, std::deque<Shape>& lists) {
  std::vector<std::string_view> items = items_of(text);
  Selection selection;
  selection.names = take_names(items);
  if (!selection.names.empty()) selection.mode = Selection::Mode::kOrthogonal;
  for (const std::string_view item : items) selection.indices.push_back(parse_index(item, lists));
  return selection;
}

std::optional<Edges> parse_edges(std::string_view text, std::string_view nothing) {
  if (text == kKeep) return {};
  if (text == nothing) return Edges();
  std::vector<std::string_view> items = items_of(without_brackets(text, '(', ')'));
  if (items.empty()) throw ArgumentError("expected lengths, such as 1,512,512");
  Edges edges = {.names = take_names(items), .every_axis = to_integer(text).has_value()};
  for (const std::string_view item : items) edges.lengths.push_back(parse_integer(item));
  return edges;
}

PerAxis<std::string> parse_words(std::string_view text) {
  std::vector<std::string_view> items = items_of(without_brackets(text, '(', ')'));
  std::vector<std::string> names = take_names(items);
  return {{items.begin(), items.end()}, std::move(names)};
}

PerAxis<double> parse_numbers(std::string_view text) {
  PerAxis<std::string> words = parse_words(text);
  PerAxis<double> numbers = {.names = std::move(words.names)};
  for (const std::string& word : words.values) {
    const char* last = word.data() + word.size();
    const auto [end, error] = std::from_chars(word.data(), last, numbers.values.emplace_back());
    if (error != std::errc() || end != last)
      throw ArgumentError(fmt::format("expected a number, not '{}'", word));
  }
  return numbers;
}

std::optional<std::vector<Json>> parse_codecs(std::string_view text) {
  if (text == kKeep) return {};
  std::vector<Json> codecs;
  if (text == "none") return codecs;
  if (text == "fast") return std::vector<Json>{"fast"};
  if (text.starts_with('{') || text.starts_with('[')) {
    const Json given = setting_value(text);
    if (given.if_string() != nullptr) throw ArgumentError(fmt::format("'{}' is not JSON", text));
    return given.if_array() != nullptr ? *given.if_array() : std::vector<Json>{given};
  }
  for (const std::string_view item : split(text, ',')) codecs.push_back(parse_codec(item));
  return codecs;
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("+,-./:=@_").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  // Only in $'...' does a shell read the escapes that stand for control characters.
  const bool has_controls = printable(text) != text;
  std::string word = has_controls ? "$'" : "'";
  for (const unsigned char c : text) {
    if (has_controls && !is_plain(c)) {
      word += fmt::format("\\x{:02x}", c);
    } else {
      word += c == '\'' ? "'\\''" : std::string(1, static_cast<char>(c));
    }
  }
  return word + '\'';
}

}  // namespace blazarr::cli
