#include "codec/compressors/zstd/fse_encoder.h"

#include <algorithm>
#include <numeric>

namespace blazarr::zstd {
namespace {

// Each symbol that occurs gets at least one state.
Distribution share_states(const FseEncoder::Counts& counts, int log) {
  const std::uint64_t total = std::reduce(counts.begin(), counts.end(), std::uint64_t{0});
  Distribution result = {.log = std::ranges::max(counts) == total ? 0 : log};
  int left = 1 << result.log;
  for (unsigned symbol = 0; symbol < counts.size(); ++symbol) {
    if (counts[symbol] == 0) continue;
    const std::uint64_t share = ((std::uint64_t{counts[symbol]} << result.log) + total / 2) / total;
    result.counts[symbol] = static_cast<std::int16_t>(std::max<std::uint64_t>(share, 1));
    result.symbols = symbol + 1;
    left -= result.counts[symbol];
  }
  for (; left < 0; ++left) --*std::ranges::max_element(result.counts);
  for (; left > 0; --left) ++*std::ranges::max_element(result.counts);
  return result;
}

// A number up to `most`, of which the smallest take a bit less.
void add_up_to(BitWriter& bits, unsigned value, unsigned most) {
  const unsigned width = std::bit_width(most);
  const unsigned spare = (1U << width) - 1 - most;
  bits.add(value >> (width - 1) != 0 ? value + spare : value, value < spare ? width - 1 : width);
}

}  // namespace

FseEncoder::FseEncoder(const Counts& counts, int log) : distribution_(share_states(counts, log)) {
  std::array<int, Distribution::kMaxSymbols> next = {};
  int first = 0;
  for (unsigned symbol = 0; symbol < distribution_.symbols; ++symbol) {
    const int share = distribution_.counts[symbol];
    const unsigned most = distribution_.log + 1 - std::bit_width(static_cast<unsigned>(share));
    steps_[symbol] = {.bias = (std::size_t{most} << 16) - (share << most),
                      .first_state = first - share};
    next[symbol] = first;
    first += share;
  }

  const std::size_t size = std::size_t{1} << distribution_.log;
  std::array<std::uint8_t, 1 << Distribution::kMaxLog> symbols = {};
  spread(distribution_, std::span(symbols).first(size));
  for (std::size_t state = 0; state < size; ++state) {
    states_[next[symbols[state]]++] = static_cast<std::uint16_t>(size + state);
  }
}

std::byte* FseEncoder::describe(std::byte* out) const {
  BitWriter bits(out);
  if (mode() == TableMode::kOneSymbol) {
    bits.add(distribution_.symbols - 1, 8);
    return bits.finish();
  }
  bits.add(distribution_.log - Distribution::kLeastLog, 4);
  unsigned left = 1U << distribution_.log;
  for (unsigned symbol = 0; left > 0; bits.flush()) {
    const unsigned share = distribution_.counts[symbol++];
    add_up_to(bits, share + 1, left + 1);
    left -= share;
    // After a zero comes the number of further ones, in threes.
    for (unsigned zeros = share == 0 ? 3 : 0; zeros == 3; bits.add(zeros, 2)) {
      for (zeros = 0; zeros < 3 && distribution_.counts[symbol] == 0; ++zeros) ++symbol;
    }
  }
  return bits.finish();
}

}  // namespace blazarr::zstd
