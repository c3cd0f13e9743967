// The start of a zstd block's sequences section, and the FSE tables that it describes
// (RFC 8878, 3.1.1.3.2 and 4.1).
#pragma once

#include <array>
#include <exception>

#include "blazarr/common.h"

namespace blazarr::zstd {

// Thrown for a frame that is damaged or unusual. libzstd then decides which.
struct Declined : std::exception {};

inline void require(bool holds) {
  if (!holds) throw Declined();
}

// The three numbers of a sequence, in the order of their tables.
enum Field : std::uint8_t { kLiterals, kOffset, kMatch };
inline constexpr std::array kFields = {kLiterals, kOffset, kMatch};

inline constexpr std::size_t kLeastMatch = 3;
// The smallest values of an offset stand for recent ones.
inline constexpr std::uint32_t kRecentOffsets = 3;

// A sequence is short if one copy of this size moves its literals, and another its match.
inline constexpr std::size_t kShortCopy = 16;

// A symbol stands for `base` plus a number of `extra_bits`.
struct Code {
  std::uint32_t base;
  int extra_bits;
};

Code code_of(Field field, unsigned symbol);

struct Distribution {
  static constexpr std::size_t kMaxSymbols = 53;
  // The limits on `log` for a table that the block describes.
  static constexpr int kLeastLog = 5;
  static constexpr int kMaxLog = 9;

  // How many states each symbol has. -1 means one state, placed at the end of the table. With
  // `kAsBefore` there are no symbols.
  std::array<std::int16_t, kMaxSymbols> counts = {};
  unsigned symbols = 0;
  int log = 0;
};

// Gives each of a table's states its symbol.
void spread(const Distribution& distribution, std::span<std::uint8_t> states);

// A field's table has at most two to this power of states.
int max_log(Field field);

enum class TableMode : std::uint8_t { kPredefined, kOneSymbol, kDescribed, kAsBefore };

struct SectionHeader {
  std::size_t sequences = 0;
  std::array<Distribution, kFields.size()> distributions;
  std::size_t size = 0;

  static constexpr std::size_t kMaxSize = 256;
  static SectionHeader read(ByteSpan section);

  // Whether the sequences are many, and nearly all short.
  bool is_dense() const;
};

// The three decoding tables, with a row for each state. Each value has a column of its own, so that
// decoding need not unpack anything.
struct Tables {
  static constexpr std::array<unsigned, kFields.size()> kFirstRow = {0, 512, 768};
  static constexpr std::size_t kRows = 1280;
  // Added to the bit count of a state that makes a sequence long. No word has so many unread bits,
  // so one test catches both reasons to leave the fast loop.
  static constexpr int kLong = 64;

  // The next state is `next` plus the stream bits that `mask` selects. `-step` is the number of
  // those bits, plus `kLong` for a long sequence.
  std::array<std::uint32_t, kRows> next;
  std::array<std::uint32_t, kRows> mask;
  std::array<std::int32_t, kRows> step;
  std::array<std::uint8_t, kRows> symbol;
  // Negative until the table is built.
  std::array<int, kFields.size()> log;

  void build(Field field, const Distribution& distribution);
};

}  // namespace blazarr::zstd
