#include "base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>

namespace blazarr {
namespace {

struct CodePoint {
  char32_t value = 0;
  std::size_t length = 0;  // 0 if the bytes are not UTF-8
};

CodePoint first_code_point(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return {};
  char32_t value = lead & (0x7FU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xC0U) != 0x80) return {};
    value = value << 6U | (next & 0x3FU);
  }
  constexpr std::array<char32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = value >= 0xD800 && value <= 0xDFFF;
  if (value < kLeast.at(length) || value > 0x10FFFF || surrogate) return {};
  return {value, length};
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto [value, length] = first_code_point(text);
    if (length == 0) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else if (value < 0x20 || (value >= 0x7F && value < 0xA0)) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned>(value));
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

bool is_valid_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::size_t length = first_code_point(text).length;
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::u32string to_utf32(std::string_view text) {
  std::u32string points;
  while (!text.empty()) {
    const auto [value, length] = first_code_point(text);
    if (length == 0) break;
    points += value;
    text.remove_prefix(length);
  }
  return points;
}

std::string to_utf8(std::u32string_view points) {
  constexpr std::array<char32_t, 3> kLeastLonger = {0x80, 0x800, 0x10000};
  constexpr std::array<char32_t, 4> kLeads = {0, 0xC0, 0xE0, 0xF0};
  std::string text;
  for (const char32_t point : points) {
    auto more = std::ranges::upper_bound(kLeastLonger, point) - kLeastLonger.begin();
    text += static_cast<char>(kLeads.at(more) | point >> (6 * more));
    while (more-- > 0) text += static_cast<char>(0x80U | (point >> (6 * more) & 0x3FU));
  }
  return text;
}

std::string format_shape(std::span<const std::int64_t> shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  double value = static_cast<double>(bytes) / 1024;
  while (value >= 1024) {
    value /= 1024;
    ++unit;
  }
  return fmt::format("{:.4g} {}", value, kUnits.at(unit));
}

}  // namespace blazarr
