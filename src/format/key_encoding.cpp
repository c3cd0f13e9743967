#include "format/key_encoding.h"

#include <array>
#include <charconv>

namespace blazarr {

void KeyEncoding::append(DimsView position, std::string& key) const {
  if (prefixed || position.empty()) key += prefixed ? 'c' : '0';
  for (std::size_t axis = 0; axis < position.size(); ++axis) {
    if (prefixed || axis > 0) key += separator;
    std::array<char, 20> digits{};
    key.append(digits.data(), std::to_chars(digits.begin(), digits.end(), position[axis]).ptr);
  }
}

std::optional<Dims> KeyEncoding::parse(std::string_view key, std::size_t rank) const {
  Dims position(rank);
  const char* at = key.data();
  const char* const end = key.data() + key.size();
  for (std::int64_t& coordinate : position) {
    while (at != end && (*at < '0' || *at > '9')) ++at;
    at = std::from_chars(at, end, coordinate).ptr;
  }
  std::string canonical;
  append(position, canonical);
  return canonical == key ? std::optional(position) : std::nullopt;
}

}  // namespace blazarr
