#include "codec/compressors/zstd/sequence_decoder.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/bytes.h"
#include "codec/compressors/zstd/processor.h"
#include "kernel/match.h"

namespace blazarr::zstd {
namespace {

// A word that ends in the byte being read always has at least this many unread bits.
constexpr int kWordBits = 56;

// Copies through a temporary, since the two ranges may overlap beyond the bytes that matter.
void copy_short(const std::byte* from, std::byte* to) {
  store_le(to, load_le<std::array<std::uint64_t, kShortCopy / 8>>(from));
}

// Returns the recent offset that an `offset` of -2 to 0 stands for. Rearranges `recent` so that it
// is in order once the caller has put the result in front.
[[gnu::always_inline]] inline std::int32_t repeated(std::int32_t offset, std::size_t literals,
                                                    std::int32_t* recent) {
  const int which = offset + 2 + (literals == 0 ? 1 : 0);
  const std::int32_t result = which == 3 ? recent[0] - 1 : recent[which];
  recent[0] = recent[which == 0 ? 1 : 0];
  recent[1] = recent[which <= 1 ? 2 : 1];
  require(result > 0);
  return result;
}

}  // namespace

void SequenceDecoder::start_frame(MutableByteSpan output) {
  tables_.log.fill(-1);
  recent_offsets_ = {1, 4, 8};
  begin_ = out_ = output.data();
  end_ = begin_ + output.size();
}

MutableByteSpan SequenceDecoder::claim(std::size_t size) {
  require(size <= static_cast<std::size_t>(end_ - out_));
  out_ += size;
  return {out_ - size, size};
}

// Runs up to `count` sequences, and returns how many ran. It stops at a sequence that is long or
// takes more bits than a word has. Each step depends on the states of the step before, so the time
// goes into that dependency chain and into the number of instructions.
BLAZARR_FAST_SHIFTS std::size_t SequenceDecoder::run_short(std::size_t count) {
  const Tables& t = tables_;
  std::size_t literal_state = states_[kLiterals];
  std::size_t offset_state = states_[kOffset];
  std::size_t match_state = states_[kMatch];
  const std::byte* word_at = stream_ + bits_left_ / 8;
  auto unread = static_cast<std::uint32_t>(bits_left_ % 8);
  const std::byte* literals = literals_;
  std::byte* out = out_;
  std::int32_t* recent = &burst_offsets_[count];
  std::memcpy(recent, &recent_offsets_, sizeof recent_offsets_);

  for (; recent != burst_offsets_.data(); --recent) {
    word_at -= 7 - std::size_t{unread / 8};
    unread |= kWordBits;
    const auto word = load_le<std::uint64_t>(word_at);
    const std::uint32_t offset_bits = t.symbol[offset_state];
    const auto offset_at = static_cast<std::int32_t>(unread - offset_bits);
    const std::int32_t literal_state_at = offset_at + t.step[literal_state];
    const std::int32_t match_state_at = literal_state_at + t.step[match_state];
    const std::int32_t offset_state_at = match_state_at + t.step[offset_state];
    if (offset_state_at < 0) [[unlikely]] {
      break;
    }
    unread = offset_state_at;

    const auto bits = [word](std::int32_t at) { return static_cast<std::uint32_t>(word >> at); };
    auto offset = static_cast<std::int32_t>((bits(offset_at) & ((1U << offset_bits) - 1)) +
                                            (1U << offset_bits) - kRecentOffsets);
    offset_state = (bits(offset_state_at) & t.mask[offset_state]) + t.next[offset_state];
    const std::size_t literal_size = t.symbol[literal_state];
    literal_state = (bits(literal_state_at) & t.mask[literal_state]) + t.next[literal_state];
    const std::size_t match_size = t.symbol[match_state] + kLeastMatch;
    match_state = (bits(match_state_at) & t.mask[match_state]) + t.next[match_state];
    if (offset <= 0) [[unlikely]] {
      offset = repeated(offset, literal_size, recent);
    }
    recent[-1] = offset;

    copy_short(literals, out);
    literals += literal_size;
    out += literal_size;
    const std::size_t distance = static_cast<std::uint32_t>(offset);
    require(distance <= static_cast<std::size_t>(out - begin_));
    if (distance >= match_size) [[likely]] {
      copy_short(out - distance, out);
    } else {
      for (std::byte* to = out; to < out + match_size; ++to) *to = *(to - distance);
    }
    out += match_size;
  }

  states_[kLiterals] = literal_state;
  states_[kOffset] = offset_state;
  states_[kMatch] = match_state;
  bits_left_ = (word_at - stream_) * 8 + unread;
  literals_ = literals;
  out_ = out;
  std::memcpy(&recent_offsets_, recent, sizeof recent_offsets_);
  require(literals_ <= literals_end_);
  return &burst_offsets_[count] - recent;
}

void SequenceDecoder::run_block(ByteSpan section, ByteSpan literals, std::size_t enough) {
  const SectionHeader header = SectionHeader::read(section);
  literals_ = literals.data();
  literals_end_ = literals_ + literals.size();
  if (header.sequences == 0) {
    require(header.size == section.size());
  } else {
    for (const Field field : kFields) tables_.build(field, header.distributions[field]);
    start_stream(section.subspan(header.size));
    for (std::size_t left = header.sequences; left > 0;) {
      if (produced() >= enough) return;
      const std::size_t burst =
          std::min({kBurst, left - 1, static_cast<std::size_t>(bits_left_) / 64,
                    static_cast<std::size_t>(end_ - out_) / (2 * kShortCopy)});
      const std::size_t done = burst > 0 ? run_short(burst) : 0;
      left -= done;
      if (burst == 0 || done < burst) run_any(--left == 0);
    }
    require(bits_left_ == 0);
  }
  copy_literals(literals_end_ - literals_);
}

void SequenceDecoder::start_stream(ByteSpan stream) {
  // The highest set bit marks the start.
  require(!stream.empty() && stream.back() != std::byte{0});
  stream_ = stream.data();
  bits_left_ =
      8 * std::ssize(stream) - 1 - std::countl_zero(static_cast<std::uint8_t>(stream.back()));
  for (const Field field : kFields) {
    states_[field] = Tables::kFirstRow[field] + take_bits(tables_.log[field]);
  }
}

std::uint32_t SequenceDecoder::take_bits(int count) {
  require(count <= bits_left_);
  const auto word = load_le<std::uint64_t>(stream_ + bits_left_ / 8 - 7);
  const std::int64_t at = kWordBits + bits_left_ % 8 - count;
  bits_left_ -= count;
  return (word >> at) & ((1U << count) - 1);
}

std::uint32_t SequenceDecoder::take_value(Field field) {
  const Code code = code_of(field, tables_.symbol[states_[field]]);
  return code.base + take_bits(code.extra_bits);
}

void SequenceDecoder::run_any(bool is_last) {
  std::int32_t offset = static_cast<std::int32_t>(take_value(kOffset) - kRecentOffsets);
  const std::size_t match_size = take_value(kMatch);
  const std::size_t literal_size = take_value(kLiterals);
  if (!is_last) {
    for (const Field field : {kLiterals, kMatch, kOffset}) {
      std::uint32_t& state = states_[field];
      state = tables_.next[state] + take_bits(-tables_.step[state] % Tables::kLong);
    }
  }
  if (offset <= 0) offset = repeated(offset, literal_size, recent_offsets_.data());
  recent_offsets_ = {offset, recent_offsets_[0], recent_offsets_[1]};
  copy_literals(literal_size);
  require(std::cmp_less_equal(offset, produced()));
  copy_match(offset, claim(match_size));
}

void SequenceDecoder::copy_literals(std::size_t size) {
  require(size <= static_cast<std::size_t>(literals_end_ - literals_));
  copy_bytes({literals_, size}, claim(size).data());
  literals_ += size;
}

}  // namespace blazarr::zstd
