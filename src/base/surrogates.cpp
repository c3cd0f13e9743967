#include "base/surrogates.h"

#include <algorithm>
#include <bit>

#include "base/text.h"

namespace blazarr {
namespace {

// A byte that is not UTF-8, from 0x80 up, stands as the surrogate that is this plus its value.
constexpr char32_t kByteBase = 0xDC00;

// The size in bytes of the first character, or 0 if it is not UTF-8.
std::size_t character_size(std::string_view text) {
  const int ones = std::countl_one(static_cast<unsigned char>(text[0]));
  if (ones == 0) return 1;
  return is_valid_utf8(text.substr(0, ones)) ? ones : 0;
}

}  // namespace

std::optional<char32_t> leading_surrogate(std::string_view text) {
  if (text.size() < kSurrogateSize || text[0] != '\xED') return {};
  const auto second = static_cast<unsigned char>(text[1]);
  const auto third = static_cast<unsigned char>(text[2]);
  if ((second & 0xE0U) != 0xA0 || (third & 0xC0U) != 0x80) return {};
  return 0xD000U | (second & 0x3FU) << 6U | (third & 0x3FU);
}

bool is_json_text(std::string_view text) {
  while (!text.empty()) {
    const std::size_t size = leading_surrogate(text) ? kSurrogateSize : character_size(text);
    if (size == 0) return false;
    text.remove_prefix(size);
  }
  return true;
}

std::string name_to_text(std::string_view name) {
  std::string text;
  while (!name.empty()) {
    const std::size_t size = character_size(name);
    const char32_t stray = kByteBase + static_cast<unsigned char>(name[0]);
    text += size == 0 ? to_utf8({&stray, 1}) : std::string(name.substr(0, size));
    name.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return text;
}

std::string name_from_text(std::string_view text) {
  std::string name;
  while (!text.empty()) {
    const char32_t point = leading_surrogate(text).value_or(0);
    const bool is_byte = point >= kByteBase + 0x80 && point <= kByteBase + 0xFF;
    name += is_byte ? static_cast<char>(point - kByteBase) : text[0];
    text.remove_prefix(is_byte ? kSurrogateSize : 1);
  }
  return name;
}

}  // namespace blazarr
