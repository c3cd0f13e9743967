// Finds the repeats in an array of four-byte numbers. A general search tries every byte, and on
// noisy numbers spends its time on branches that it guessed wrong. This one tries each element
// once, and does not branch on what it finds.
#pragma once

#include <array>

#include "base/arithmetic.h"
#include "base/bytes.h"

namespace blazarr::zstd {

// The `kKeySize` bytes before `end` equal those `offset` earlier. A word can be read before and
// after both ends.
struct Repeat {
  std::uint32_t end;
  std::uint32_t offset;
};

// Has a zero byte wherever the word at `at` equals the one `offset` earlier.
inline std::uint64_t difference(const std::byte* at, std::size_t offset) {
  return load_le<std::uint64_t>(at) ^ load_le<std::uint64_t>(at - offset);
}

class MatchFinder {
 public:
  static constexpr std::size_t kElementSize = 4;
  // With shorter keys there would be twice the matches, and reading would be that much slower.
  static constexpr std::size_t kKeySize = 6;
  // The keys of neighbours overlap, so at most every other element is given as a repeat.
  static constexpr std::size_t kSpacing = 2 * kElementSize;
  static constexpr std::size_t kMaxOffset = kElementSize << 16;
  static constexpr std::size_t kMaxRange = 16 * kKiB;

  // The input is under 4 GiB.
  void start_frame(ByteSpan input);

  // The repeats that end in a range, in order. Each range starts where the last one ended, and has
  // at most `kMaxRange` bytes. The result is valid until the next.
  std::span<const Repeat> find(std::size_t begin, std::size_t end);

 private:
  static constexpr int kTableLog = 16;

  std::size_t first_element_from(std::size_t position) const;

  ByteSpan input_;
  // Where the key of element 0 ends.
  std::size_t origin_;
  // For each hash, the number of the last element that had it. That these wrap bounds the offsets.
  std::array<std::uint16_t, 1 << kTableLog> table_;
  std::array<Repeat, kMaxRange / kSpacing + 1> repeats_;
};

}  // namespace blazarr::zstd
