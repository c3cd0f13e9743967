#include "codec/compressors/zstd/match_finder.h"

#include <algorithm>

#include "codec/compressors/zstd/processor.h"

namespace blazarr::zstd {
namespace {

constexpr std::size_t kWordBytes = sizeof(std::uint64_t);
constexpr std::size_t kStep = MatchFinder::kElementSize;

// A key has each byte of an element, and a pair of them twice. It repeats most often if that pair
// varies least: the sign and exponent, say, or the zeros that rounding left.
std::size_t steadiest_pair(ByteSpan input) {
  constexpr std::size_t kSamples = 256;
  const std::size_t stride = (input.size() / kSamples / kStep + 1) * kStep;
  std::array<std::size_t, kStep> unchanged = {};
  for (std::size_t at = kStep; at + kWordBytes <= input.size(); at += stride) {
    const std::uint64_t change = difference(&input[at], kStep);
    for (std::size_t pair = 0; pair < kStep; ++pair) {
      unchanged[pair] += (change >> 8 * pair & 0xffff) == 0 ? 1 : 0;
    }
  }
  return std::ranges::max_element(unchanged) - unchanged.begin();
}

}  // namespace

void MatchFinder::start_frame(ByteSpan input) {
  input_ = input;
  origin_ = kWordBytes + (steadiest_pair(input) + kKeySize) % kStep;
  table_.fill(0);
}

// Of those that may repeat: element 0 has none before it, and the last ones no word after them.
std::size_t MatchFinder::first_element_from(std::size_t position) const {
  position = std::min(position, std::max(input_.size(), kWordBytes) - kWordBytes);
  return position <= origin_ ? 1 : (position - origin_ + kStep - 1) / kStep;
}

BLAZARR_FAST_SHIFTS std::span<const Repeat> MatchFinder::find(std::size_t begin, std::size_t end) {
  const std::size_t first = first_element_from(begin);
  const std::size_t last = first_element_from(end);
  if (first == last) return {};
  const std::size_t origin = origin_;
  const auto key_of = [words = &input_[origin - kWordBytes]](std::size_t element) {
    return load_le<std::uint64_t>(words + kStep * element) >> 8 * (kWordBytes - kKeySize);
  };
  std::size_t count = 0;
  std::size_t taken = 0;
#pragma GCC unroll 4
  for (std::size_t element = first; element < last; ++element) {
    const std::uint64_t key = key_of(element);
    std::uint16_t& slot = table_[key * 0x9e3779b97f4a7c15 >> (64 - kTableLog)];
    const std::size_t distance = static_cast<std::uint16_t>(element - 1 - slot) + std::size_t{1};
    slot = static_cast<std::uint16_t>(element);
    // Both fields in one store, which the next overwrites unless this one is taken.
    repeats_[count] = std::bit_cast<Repeat>((distance << 32 | element) * kStep + origin);
    taken = (key_of(element - distance) == key ? 1 : 0) & ~taken;
    count += taken;
  }
  return std::span(repeats_).first(count);
}

}  // namespace blazarr::zstd
