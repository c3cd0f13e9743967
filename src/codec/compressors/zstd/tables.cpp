#include "codec/compressors/zstd/tables.h"

#include <algorithm>
#include <bit>

#include "base/bytes.h"

namespace blazarr::zstd {
namespace {

// The first symbols have no extra bits, and each base follows on from the symbol before.
template <std::size_t kCount>
constexpr std::array<Code, kCount> make_codes(std::uint32_t base,
                                              std::initializer_list<int> last_extra_bits) {
  std::array<Code, kCount> codes = {};
  const std::size_t plain = kCount - last_extra_bits.size();
  for (std::size_t i = 0; i < kCount; ++i) {
    codes[i] = {base, i < plain ? 0 : last_extra_bits.begin()[i - plain]};
    base += 1U << codes[i].extra_bits;
  }
  return codes;
}

constexpr auto kLiteralCodes =
    make_codes<36>(0, {1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16});
constexpr auto kMatchCodes = make_codes<53>(
    kLeastMatch, {1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16});

struct FieldRules {
  unsigned symbols;
  unsigned short_symbols;
  int max_log;
  Distribution predefined;
};

// The format has two more offset symbols, for distances that do not fit an `int32_t`.
constexpr std::array<FieldRules, kFields.size()> kRules = {{
    {.symbols = kLiteralCodes.size(),
     .short_symbols = kShortCopy,
     .max_log = 9,
     .predefined = {.counts = {4, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1,  1,  2,  2,
                               2, 2, 2, 2, 2, 2, 2, 3, 2, 1, 1, 1, 1, 1, -1, -1, -1, -1},
                    .symbols = 36,
                    .log = 6}},
    {.symbols = 30,
     .short_symbols = 30,
     .max_log = 8,
     .predefined = {.counts = {1, 1, 1, 1, 1, 1, 2, 2, 2, 1,  1,  1,  1,  1, 1,
                               1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1},
                    .symbols = 29,
                    .log = 5}},
    {.symbols = kMatchCodes.size(),
     .short_symbols = kShortCopy - kMatchCodes[0].base + 1,
     .max_log = 9,
     .predefined = {.counts = {1, 4, 3, 2, 2, 2, 2, 2, 2, 1, 1,  1,  1,  1,  1,  1,  1, 1,
                               1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,  1,  1,  1,  1,  1,  1, 1,
                               1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1},
                    .symbols = 53,
                    .log = 6}},
}};

// Reads bits from the lowest up.
class ForwardBits {
 public:
  explicit ForwardBits(ByteSpan bytes) : size_(std::min(bytes.size(), SectionHeader::kMaxSize)) {
    copy_bytes(bytes.first(size_), padded_.data());
  }

  unsigned peek(int count) const {
    return (load_le<std::uint32_t>(&padded_[used_ / 8]) >> used_ % 8) & ((1U << count) - 1);
  }

  unsigned take(int count) {
    const unsigned value = peek(count);
    used_ += count;
    require(used_ <= 8 * size_);
    return value;
  }

  // Returns how many bytes have been read.
  std::size_t finish_byte() {
    used_ += -used_ % 8;
    return used_ / 8;
  }

 private:
  std::array<std::byte, SectionHeader::kMaxSize + sizeof(std::uint32_t)> padded_ = {};
  std::size_t size_;
  std::size_t used_ = 0;
};

// Reads a number from 0 to `most`. The smallest numbers take one bit less than the others.
unsigned take_up_to(ForwardBits& bits, unsigned most) {
  const int width = std::bit_width(most);
  const unsigned unused_codes = (1U << width) - 1 - most;
  if (bits.peek(width - 1) < unused_codes) return bits.take(width - 1);
  const unsigned value = bits.take(width);
  return value >> (width - 1) != 0 ? value - unused_codes : value;
}

Distribution read_counts(ForwardBits& bits, const FieldRules& rules) {
  Distribution result = {.log = static_cast<int>(bits.take(4)) + Distribution::kLeastLog};
  require(result.log <= rules.max_log);
  for (unsigned left = 1U << result.log; left > 0;) {
    require(result.symbols < rules.symbols);
    const int count = static_cast<int>(take_up_to(bits, left + 1)) - 1;
    result.counts[result.symbols++] = static_cast<std::int16_t>(count);
    left -= std::abs(count);
    for (unsigned zeros = count == 0 ? 3 : 0; zeros == 3; result.symbols += zeros) {
      zeros = bits.take(2);
    }
  }
  bits.finish_byte();
  return result;
}

Distribution read_distribution(ForwardBits& bits, TableMode mode, const FieldRules& rules) {
  using enum TableMode;
  if (mode == kPredefined) return rules.predefined;
  if (mode == kDescribed) return read_counts(bits, rules);
  Distribution result;
  if (mode == kOneSymbol) {
    result.symbols = bits.take(8) + 1;
    require(result.symbols <= rules.symbols);
    result.counts[result.symbols - 1] = 1;
  }
  return result;
}

}  // namespace

void spread(const Distribution& distribution, std::span<std::uint8_t> states) {
  std::size_t shared = states.size();
  for (unsigned symbol = 0; symbol < distribution.symbols; ++symbol) {
    if (distribution.counts[symbol] < 0) states[--shared] = static_cast<std::uint8_t>(symbol);
  }
  const std::size_t stride = states.size() / 2 + states.size() / 8 + 3;
  std::size_t state = 0;
  for (unsigned symbol = 0; symbol < distribution.symbols; ++symbol) {
    for (int left = distribution.counts[symbol]; left > 0; --left) {
      states[state] = static_cast<std::uint8_t>(symbol);
      do {
        state = (state + stride) & (states.size() - 1);
      } while (state >= shared);
    }
  }
}

int max_log(Field field) { return kRules[field].max_log; }

Code code_of(Field field, unsigned symbol) {
  if (field == kOffset) return {1U << symbol, static_cast<int>(symbol)};
  return field == kLiterals ? kLiteralCodes[symbol] : kMatchCodes[symbol];
}

SectionHeader SectionHeader::read(ByteSpan section) {
  ForwardBits bits(section);
  SectionHeader header;
  header.sequences = bits.take(8);
  if (header.sequences >= 128) {
    header.sequences = header.sequences == 255 ? 0x7f00 + bits.take(16)
                                               : (header.sequences - 128) << 8 | bits.take(8);
    require(header.sequences > 0);
  }
  if (header.sequences > 0) {
    const unsigned modes = bits.take(8);
    require(modes % 4 == 0);
    for (const Field field : kFields) {
      header.distributions[field] = read_distribution(
          bits, static_cast<TableMode>(modes >> (6 - 2 * field) & 3), kRules[field]);
    }
  }
  header.size = bits.finish_byte();
  return header;
}

bool SectionHeader::is_dense() const {
  // Beyond these limits, building the tables or running the long sequences cancels the gain.
  constexpr std::size_t kMinSequences = 1000;
  constexpr double kMaxLongShare = 0.06;
  double long_share = 0;
  for (const Field field : {kLiterals, kMatch}) {
    const Distribution& distribution = distributions[field];
    for (unsigned symbol = kRules[field].short_symbols; symbol < distribution.symbols; ++symbol) {
      long_share += std::max<double>(distribution.counts[symbol], 0) / (1 << distribution.log);
    }
  }
  return sequences >= kMinSequences && long_share <= kMaxLongShare;
}

void Tables::build(Field field, const Distribution& distribution) {
  if (distribution.symbols == 0) return require(log[field] >= 0);
  const int bits = log[field] = distribution.log;
  const unsigned first = kFirstRow[field];
  const unsigned end = first + (1U << bits);
  spread(distribution, std::span(symbol).subspan(first, end - first));

  // A symbol's states are ranked upwards from its count, and the lower ranks read one more bit.
  std::array<unsigned, Distribution::kMaxSymbols> ranks = {};
  std::ranges::transform(distribution.counts, ranks.begin(), [](int n) { return std::abs(n); });
  const unsigned short_symbols = kRules[field].short_symbols;
  for (unsigned row = first; row < end; ++row) {
    const unsigned own = symbol[row];
    const unsigned rank = ranks[own]++;
    const int width = bits + 1 - static_cast<int>(std::bit_width(rank));
    next[row] = first + (rank << width) - (1U << bits);
    mask[row] = (1U << width) - 1;
    step[row] = -width - (own < short_symbols ? 0 : kLong);
  }
}

}  // namespace blazarr::zstd
