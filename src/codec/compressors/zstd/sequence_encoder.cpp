#include "codec/compressors/zstd/sequence_encoder.h"

#include <algorithm>
#include <bit>

#include "codec/compressors/zstd/processor.h"

namespace blazarr::zstd {
namespace {

constexpr std::size_t kWord = sizeof(std::uint64_t);
// A shorter match costs more than its bytes.
constexpr std::size_t kLeastUsefulMatch = 4;
// The first symbols of both lengths have no extra bits, and so count in ones.
constexpr std::size_t kPlainSymbols = 16;
static_assert(kShortCopy <= kPlainSymbols);

struct Coded {
  unsigned symbol;
  std::uint64_t extra;
  unsigned extra_bits;
};

Coded coded(Field field, std::size_t value) {
  unsigned symbol = field == kOffset
                        ? std::bit_width(value) - 1
                        : std::min<std::size_t>(value - code_of(field, 0).base, kPlainSymbols);
  Code code = code_of(field, symbol);
  while ((value - code.base) >> code.extra_bits != 0) code = code_of(field, ++symbol);
  return {symbol, value - code.base, static_cast<unsigned>(code.extra_bits)};
}

// Of the word that ends with a key. The set bit spares a branch for a word that is all equal.
std::size_t matching_before(const std::byte* key_end, std::size_t offset) {
  const auto pair = static_cast<std::uint16_t>(difference(key_end - kWord, offset));
  return static_cast<std::size_t>(std::countl_zero(std::uint64_t{pair} << 1 | 1) + 1) / 8;
}

}  // namespace

void SequenceEncoder::start_block(ByteSpan input, std::size_t begin, std::size_t end) {
  input_ = input;
  covered_ = begin;
  end_ = end;
  literal_count_ = count_ = 0;
  counts_ = {};
}

// Stops at the first that needs more than a word of matching, or one copy of literals. Until then
// the lengths have plain symbols.
[[gnu::noinline]] BLAZARR_FAST_SHIFTS const Repeat* SequenceEncoder::add_short(const Repeat* next,
                                                                               const Repeat* last) {
  const std::byte* const in = input_.data();
  const std::byte* covered = in + covered_;
  std::byte* out = &literals_[literal_count_];
  std::size_t count = count_;
  for (; next != last; ++next) {
    const std::byte* const at = in + next->end;
    const std::size_t offset = next->offset;
    const std::uint64_t after = difference(at, offset);
    const std::byte* const start = std::max(at - matching_before(at, offset), covered);
    const std::size_t literals = start - covered;
    if (after == 0 || literals >= kShortCopy) break;
    const std::byte* const stop = at + static_cast<unsigned>(std::countr_zero(after)) / 8;
    if (stop < start + kLeastUsefulMatch) continue;

    std::memcpy(out, covered, kShortCopy);
    out += literals;
    covered = stop;
    const std::size_t value = offset + kRecentOffsets;
    const std::size_t bits = std::countl_zero(value) ^ 63;
    note(count, kLiterals, literals);
    note(count, kOffset, bits);
    note(count, kMatch, stop - start - kLeastMatch);
    extras_[count] = value ^ std::size_t{1} << bits;
    extra_bits_[count++] = static_cast<std::uint8_t>(bits);
  }
  covered_ = covered - in;
  literal_count_ = out - literals_.data();
  count_ = count;
  return next;
}

void SequenceEncoder::add_any(Repeat repeat) {
  const std::byte* const in = input_.data();
  const std::size_t offset = repeat.offset;
  std::size_t start = std::max(repeat.end - MatchFinder::kKeySize, covered_);
  while (start > std::max(covered_, offset) && in[start - 1] == in[start - 1 - offset]) --start;
  std::size_t stop = repeat.end;
  while (stop + kWord <= end_ && difference(in + stop, offset) == 0) stop += kWord;
  while (stop < end_ && in[stop] == in[stop - offset]) ++stop;
  if (stop < start + kLeastUsefulMatch) return;

  const std::size_t literals = start - covered_;
  copy_bytes(input_.subspan(covered_, literals), &literals_[literal_count_]);
  literal_count_ += literals;
  covered_ = stop;
  const std::array<std::size_t, kFields.size()> values = {literals, offset + kRecentOffsets,
                                                          stop - start};
  std::uint64_t extras = 0;
  unsigned extra_bits = 0;
  for (const Field field : {kLiterals, kMatch, kOffset}) {
    const Coded code = coded(field, values[field]);
    note(count_, field, code.symbol);
    extras |= code.extra << extra_bits;
    extra_bits += code.extra_bits;
  }
  extras_[count_] = extras;
  extra_bits_[count_++] = static_cast<std::uint8_t>(extra_bits);
}

void SequenceEncoder::add(std::span<const Repeat> repeats) {
  const Repeat* next = repeats.data();
  const Repeat* const last = next + repeats.size();
  // From here on, a word or a copy might pass the block's end.
  const Repeat* near_end = last;
  while (near_end != next && near_end[-1].end + kWord + kShortCopy > end_) --near_end;
  while (next != last) {
    if (next->end <= covered_) {
      ++next;
      continue;
    }
    if (next < near_end) next = add_short(next, near_end);
    if (next != last) add_any(*next++);
  }
}

ByteSpan SequenceEncoder::finish_literals() {
  const ByteSpan rest = input_.subspan(covered_, end_ - covered_);
  copy_bytes(rest, &literals_[literal_count_]);
  return std::span(literals_).first(literal_count_ + rest.size());
}

BLAZARR_FAST_SHIFTS std::byte* SequenceEncoder::write_stream(
    std::span<const FseEncoder, kFields.size()> encoders, std::byte* out) const {
  constexpr std::size_t kMaxStateBits = 26;
  BitWriter bits(out);
  std::size_t at = count_ - 1;
  std::array<std::size_t, kFields.size()> states = {};
  for (const Field field : kFields) states[field] = encoders[field].start(symbols_[field][at]);
  for (;;) {
    if (kMaxStateBits + extra_bits_[at] > BitWriter::kMaxUnflushed) bits.flush();
    bits.add(extras_[at], extra_bits_[at]);
    bits.flush();
    if (at-- == 0) break;
#pragma GCC unroll 3
    for (const Field field : {kOffset, kMatch, kLiterals}) {
      states[field] = encoders[field].encode(states[field], symbols_[field][at], bits);
    }
  }
  for (const Field field : {kMatch, kOffset, kLiterals})
    encoders[field].finish(states[field], bits);
  return bits.finish_with_mark();
}

std::byte* SequenceEncoder::write_section(std::byte* out) const {
  static_assert(kMaxSequences < 0x7f00, "the count has two bytes at most");
  if (count_ >= 128) *out++ = static_cast<std::byte>(128 + (count_ >> 8));
  *out++ = static_cast<std::byte>(count_ & 0xff);
  if (count_ == 0) return out;

  const auto encoder = [&](Field field) { return FseEncoder(counts_[field], max_log(field)); };
  const std::array encoders = {encoder(kLiterals), encoder(kOffset), encoder(kMatch)};
  std::byte& modes = *out++ = std::byte{0};
  for (const Field field : kFields) {
    modes |= static_cast<std::byte>(encoders[field].mode()) << (6 - 2 * field);
    out = encoders[field].describe(out);
  }
  return write_stream(encoders, out);
}

}  // namespace blazarr::zstd
