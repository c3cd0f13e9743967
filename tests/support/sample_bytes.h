// Seeded bytes for tests.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <random>
#include <string>

namespace blazarr {

// Bytes that do not compress.
inline std::string random_bytes(std::size_t size, std::uint64_t seed = 1) {
  std::mt19937_64 random(seed);
  std::string bytes(size, '\0');
  for (std::size_t at = 0; at < size; at += sizeof(std::uint64_t)) {
    const std::uint64_t word = random();
    std::memcpy(&bytes[at], &word, std::min(sizeof(word), size - at));
  }
  return bytes;
}

// Bytes like measurements of `width` bytes each: the low byte is noise, and the others change
// slowly.
inline std::string measurement_bytes(std::size_t size, std::size_t width = 4) {
  std::string bytes = random_bytes(size);
  char* data = bytes.data();
  for (std::size_t at = 0; at < size; ++at) {
    const std::size_t byte = at % width;
    if (byte != 0 || width == 1) data[at] = static_cast<char>(at / (width * (8 + byte * byte)));
  }
  return bytes;
}

// Noise that alternates with copies of earlier bytes. Each run is shorter than `longest` or 20, and
// a copy often reuses a recent distance.
inline std::string repeating_bytes(std::size_t size, std::size_t longest, std::uint64_t seed = 1) {
  std::mt19937_64 random(seed);
  const auto length = [&] { return random() % (random() % 2 == 0 ? 20 : longest); };
  std::string bytes = "a";
  for (std::array<std::size_t, 4> distances = {1, 1, 1, 1}; bytes.size() < size;) {
    for (std::size_t n = random() % 2 == 0 ? length() : 0; n > 0; --n) {
      bytes.push_back(static_cast<char>(random() % 64));
    }
    std::size_t& distance = distances.at(random() % distances.size());
    if (random() % 2 == 0) distance = 1 + (random() % 2 == 0 ? length() : random()) % bytes.size();
    for (std::size_t n = length(); n > 0; --n) bytes.push_back(bytes[bytes.size() - distance]);
  }
  return bytes.substr(0, size);
}

}  // namespace blazarr
