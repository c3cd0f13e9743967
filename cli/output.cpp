#include "output.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <system_error>

#include "blazarr/errors.h"
#include "blazarr/runtime.h"
#include "blazarr/text.h"

namespace blazarr::cli {
namespace {

// By the first byte of each character: East Asian scripts and emoji are twice as wide.
std::size_t columns_at(char c) {
  const auto byte = static_cast<unsigned char>(c);
  if ((byte & 0xC0U) == 0x80) return 0;
  return (byte >= 0xE3 && byte <= 0xED) || byte >= 0xF0 ? 2 : 1;
}

// The length of the longest start of `text` that fits.
std::size_t bytes_within(std::string_view text, std::size_t columns) {
  std::size_t size = 0;
  for (std::size_t used = 0; size < text.size() && (used += columns_at(text[size])) <= columns;)
    ++size;
  return size;
}

void write_line(std::string_view text, std::FILE* file) {
  std::fwrite(text.data(), 1, text.size(), file);
  std::fputc('\n', file);
}

void make_utf8(std::string& text) {
  try {
    Json(text).dump();
  } catch (const ArgumentError&) {
    text = printable(text);
  }
}

void make_strict(Json& value) {
  if (const Json::Number* number = value.if_number()) {
    if (number->text == "NaN" || number->text.ends_with("Infinity")) value = Json(number->text);
  } else if (const std::string* text = value.if_string()) {
    std::string valid = *text;
    make_utf8(valid);
    value = std::move(valid);
  } else if (Json::Array* items = value.if_array()) {
    std::ranges::for_each(*items, make_strict);
  } else if (Json::Object* members = value.if_object()) {
    for (auto& [name, member] : *members) {
      make_utf8(name);
      make_strict(member);
    }
  }
}

}  // namespace

std::optional<std::size_t> terminal_width(int descriptor) {
  constexpr std::size_t kUsual = 80;
  constexpr std::size_t kLeast = 20;
  winsize size = {};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0) return {};
  return size.ws_col == 0 ? kUsual : std::max<std::size_t>(size.ws_col, kLeast);
}

std::size_t columns_of(std::string_view text) {
  std::size_t columns = 0;
  for (const char c : text) columns += columns_at(c);
  return columns;
}

std::string_view glyph(std::string_view fancy, std::string_view plain) {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const char* value = std::getenv(name);
    const std::string_view locale = value != nullptr ? value : "";
    if (!locale.empty()) return locale.ends_with("-8") || locale.ends_with("f8") ? fancy : plain;
  }
  return plain;
}

void print_line(std::string_view text) {
  Interruptible::poll_if_due();
  write_line(printable(text), stdout);
}

void print_truncated(std::string_view text) {
  std::string line = printable(text);
  if (const auto width = terminal_width(STDOUT_FILENO); width && columns_of(line) > *width) {
    line.resize(bytes_within(line, *width - 3));
    line += "...";
  }
  print_line(line);
}

void print_wrapped(std::string_view first_indent, std::string_view indent, std::string_view text) {
  const std::string escaped = printable(text);
  const std::size_t width = terminal_width(STDOUT_FILENO).value_or(SIZE_MAX);
  std::string_view rest = escaped;
  for (std::string_view start = first_indent;; start = indent) {
    const std::size_t available = width - std::min(columns_of(start), width / 2);
    std::size_t size = bytes_within(rest, available);
    if (size == rest.size()) return print_line(std::string(start).append(rest));
    const std::size_t space = rest.rfind(' ', size);
    const bool at_space = space != std::string_view::npos && space > 0;
    if (at_space) size = space;
    print_line(std::string(start).append(rest.substr(0, size)));
    rest.remove_prefix(size + (at_space ? 1 : 0));
  }
}

void print_note(std::string_view text) { write_line(printable(text), stderr); }

std::string json_text(Json value, std::optional<int> indent) {
  make_strict(value);
  // JSON lets DEL and the controls after it stand in a string, and a terminal would obey them.
  std::string text;
  for (const char c : value.dump(indent)) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_second = text.ends_with('\xC2') && byte < 0xA0;
    if (is_second) text.pop_back();
    text += is_second || byte == 0x7F ? fmt::format("\\u{:04x}", byte) : std::string(1, c);
  }
  return text;
}

void print_json(const Json& value) { write_line(json_text(value, 2), stdout); }

Json to_json(const Shape& shape) { return Json::array({shape.begin(), shape.end()}); }

void finish_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw StoreError(errno, "cannot write the output: " + std::generic_category().message(errno));
  }
}

std::string format_count(std::int64_t count) {
  std::string text = std::to_string(count);
  for (std::size_t end = text.size(); end > 3;) text.insert(end -= 3, 1, ',');
  return text;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string format_seconds(double seconds) {
  if (seconds < 0.9995e-3) return fmt::format("{:.0f} us", seconds * 1e6);
  if (seconds < 0.9995) return fmt::format("{:.3g} ms", seconds * 1e3);
  if (seconds < 59.5) return fmt::format("{:.2g} s", seconds);
  const std::int64_t whole = std::llround(std::min(seconds, 1e15));
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

std::string format_rate(double bytes_per_second) {
  return format_size(static_cast<std::uint64_t>(std::min(bytes_per_second, 1e18))) + "/s";
}

}  // namespace blazarr::cli
