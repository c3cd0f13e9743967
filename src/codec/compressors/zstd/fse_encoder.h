// Finite state entropy coding (RFC 8878, 4.1). Symbols are encoded from the last to the first.
#pragma once

#include "codec/compressors/zstd/bit_writer.h"
#include "codec/compressors/zstd/tables.h"

namespace blazarr::zstd {

class FseEncoder {
 public:
  using Counts = std::array<std::uint32_t, Distribution::kMaxSymbols>;

  // At least one symbol must occur, and no more than there are states. `log` is one that a
  // `Distribution` can describe.
  FseEncoder(const Counts& counts, int log);

  TableMode mode() const {
    return distribution_.log == 0 ? TableMode::kOneSymbol : TableMode::kDescribed;
  }

  // Writes the table, or its one symbol, and returns the end.
  std::byte* describe(std::byte* out) const;

  // Of a symbol's states this takes the one that reads most bits, so that a reader who stops only
  // when the bits run out does stop.
  std::size_t start(std::size_t symbol) const {
    return states_[steps_[symbol].first_state + distribution_.counts[symbol]];
  }

  std::size_t encode(std::size_t state, std::size_t symbol, BitWriter& bits) const {
    const Step& step = steps_[symbol];
    const std::size_t width = (state + step.bias) >> 16;
    bits.add(state & ~(~std::size_t{0} << width), width);
    return states_[(state >> width) + step.first_state];
  }

  void finish(std::size_t state, BitWriter& bits) const {
    bits.add(state - (1U << distribution_.log), distribution_.log);
  }

 private:
  // A state counts from the table's size. It sheds bits until it is from one to two times the
  // symbol's share, which then picks the next state from those of the symbol.
  struct Step {
    // Added to a state, this has the number of bits to shed above its lowest 16.
    std::size_t bias;
    // Less the symbol's share.
    std::ptrdiff_t first_state;
  };

  Distribution distribution_;
  std::array<Step, Distribution::kMaxSymbols> steps_ = {};
  // By symbol, and then in order.
  std::array<std::uint16_t, 1 << Distribution::kMaxLog> states_ = {};
};

}  // namespace blazarr::zstd
