// Turns repeats into a zstd block's literals and its sequences section (RFC 8878, 3.1.1.3.2).
#pragma once

#include "codec/compressors/zstd/block.h"
#include "codec/compressors/zstd/fse_encoder.h"
#include "codec/compressors/zstd/match_finder.h"

namespace blazarr::zstd {

// No offset or table refers to an earlier one, so a block may be stored raw after all.
class SequenceEncoder {
 public:
  static constexpr std::size_t kMaxSequences = kMaxBlockSize / MatchFinder::kSpacing;
  // A sequence takes at most 26 bits for its states, and 50 more.
  static constexpr std::size_t kMaxSectionSize = SectionHeader::kMaxSize + 10 * kMaxSequences;

  void start_block(ByteSpan input, std::size_t begin, std::size_t end);

  // Each is widened to the whole match around it, as far as no earlier one covers that.
  void add(std::span<const Repeat> repeats);

  // What the matches leave of the block.
  ByteSpan finish_literals();

  // Returns the end.
  std::byte* write_section(std::byte* out) const;

 private:
  void note(std::size_t sequence, Field field, std::size_t symbol) {
    symbols_[field][sequence] = static_cast<std::uint8_t>(symbol);
    ++counts_[field][symbol];
  }

  const Repeat* add_short(const Repeat* next, const Repeat* last);
  void add_any(Repeat repeat);
  std::byte* write_stream(std::span<const FseEncoder, kFields.size()> encoders,
                          std::byte* out) const;

  ByteSpan input_;
  // Where in the input the last match ends, and where the block does.
  std::size_t covered_;
  std::size_t end_;

  std::size_t literal_count_;
  std::array<std::byte, kMaxBlockSize + kShortCopy> literals_;

  std::size_t count_;
  std::array<FseEncoder::Counts, kFields.size()> counts_;
  std::array<std::array<std::uint8_t, kMaxSequences>, kFields.size()> symbols_;
  // Those of the literals' length, the match's length and the offset, from the lowest up.
  std::array<std::uint64_t, kMaxSequences> extras_;
  std::array<std::uint8_t, kMaxSequences> extra_bits_;
};

}  // namespace blazarr::zstd
