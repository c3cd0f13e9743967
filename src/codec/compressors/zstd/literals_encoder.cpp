#include "codec/compressors/zstd/literals_encoder.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "codec/compressors/zstd/block.h"
#include "codec/compressors/zstd/fse_encoder.h"
#include "codec/compressors/zstd/processor.h"

namespace blazarr::zstd {
namespace {

constexpr unsigned kMaxCodeBits = 11;
constexpr std::size_t kStreams = 4;
// Fewer literals seldom pay for describing a code.
constexpr std::size_t kLeastCoded = 256;

using ByteCounts = std::array<std::uint32_t, 256>;
// Of each byte's code, in bits. 0 if the byte does not occur.
using Lengths = std::array<std::uint8_t, 256>;
// How many codes have each length.
using LengthCounts = std::array<unsigned, kMaxCodeBits + 1>;

ByteCounts count_bytes(ByteSpan bytes) {
  // Several tables, so that equal neighbours do not wait for each other.
  std::array<ByteCounts, 4> tables = {};
  std::size_t at = 0;
  for (; at + tables.size() <= bytes.size(); at += tables.size()) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < tables.size(); ++i) {
      ++tables[i][std::to_integer<std::size_t>(bytes[at + i])];
    }
  }
  for (const std::byte byte : bytes.subspan(at)) ++tables[0][std::to_integer<std::size_t>(byte)];
  for (std::size_t byte = 0; byte < tables[0].size(); ++byte) {
    tables[0][byte] += tables[1][byte] + tables[2][byte] + tables[3][byte];
  }
  return tables[0];
}

// The depths of the leaves in Huffman's tree, cut off at the limit. Takes two or more counts in
// rising order, so that the joined nodes also arise in order.
LengthCounts count_depths(std::span<const std::uint32_t> leaves) {
  constexpr std::size_t kMaxNodes = 2 * std::tuple_size_v<ByteCounts>;
  std::array<std::uint32_t, kMaxNodes> weights = {};
  std::array<std::uint16_t, kMaxNodes> parents = {};
  std::ranges::copy(leaves, weights.begin());
  const std::size_t root = 2 * leaves.size() - 2;
  for (std::size_t leaf = 0, joined = leaves.size(), node = joined; node <= root; ++node) {
    for (int side = 0; side < 2; ++side) {
      const bool takes_leaf =
          leaf < leaves.size() && (joined == node || weights[leaf] <= weights[joined]);
      const std::size_t child = takes_leaf ? leaf++ : joined++;
      weights[node] += weights[child];
      parents[child] = static_cast<std::uint16_t>(node);
    }
  }
  std::array<std::uint8_t, kMaxNodes> depths = {};
  LengthCounts result = {};
  for (std::size_t node = root; node-- > 0;) {
    depths[node] = static_cast<std::uint8_t>(depths[parents[node]] + 1);
    if (node < leaves.size()) ++result[std::min<unsigned>(depths[node], kMaxCodeBits)];
  }
  return result;
}

// Codes that were cut off claim more bit patterns than there are. Each step frees one, by moving
// one of the longest codes beside the longest that is under the limit.
void make_complete(LengthCounts& codes) {
  unsigned slots = 0;
  for (unsigned length = 1; length <= kMaxCodeBits; ++length) {
    slots += codes[length] << (kMaxCodeBits - length);
  }
  for (; slots > 1U << kMaxCodeBits; --slots) {
    unsigned length = kMaxCodeBits - 1;
    while (codes[length] == 0) --length;
    --codes[length];
    --codes[kMaxCodeBits];
    codes[length + 1] += 2;
  }
}

Lengths choose_lengths(const ByteCounts& counts) {
  // Each is a count above its byte.
  std::array<std::uint32_t, 256> keys = {};
  std::size_t used = 0;
  for (std::uint32_t byte = 0; byte < counts.size(); ++byte) {
    if (counts[byte] > 0) keys[used++] = counts[byte] << 8 | byte;
  }
  std::ranges::sort(std::span(keys).first(used));
  ByteCounts rising = {};
  std::ranges::transform(keys, rising.begin(), [](std::uint32_t key) { return key >> 8; });
  LengthCounts codes = count_depths(std::span(rising).first(used));
  make_complete(codes);

  Lengths lengths = {};
  for (std::uint8_t length = 1; length <= kMaxCodeBits; ++length) {
    for (unsigned i = 0; i < codes[length]; ++i) lengths[keys[--used] & 0xff] = length;
  }
  return lengths;
}

class HuffmanCode {
 public:
  // At least two different bytes must occur.
  explicit HuffmanCode(const ByteCounts& counts)
      : lengths_(choose_lengths(counts)), longest_(std::ranges::max(lengths_)) {
    // Codes count up from the longest, and by byte among those of one length.
    LengthCounts next = {};
    for (const std::uint8_t length : lengths_) ++next[length];
    for (unsigned length = longest_, code = 0; length > 0; --length) {
      code = (code + std::exchange(next[length], code)) / 2;
    }
    for (std::size_t byte = 0; byte < codes_.size(); ++byte) codes_[byte] = next[lengths_[byte]]++;
  }

  std::size_t coded_size(const ByteCounts& counts) const {
    return std::inner_product(counts.begin(), counts.end(), lengths_.begin(), 0U) / 8;
  }

  // Returns the end, or null if the format cannot describe this code.
  std::byte* describe(std::byte* out) const {
    // The last byte's weight follows from the others.
    std::size_t count = lengths_.size() - 1;
    while (lengths_[count] == 0) --count;
    return count <= kMaxListed ? list_weights(count, out) : code_weights(count, out);
  }

  BLAZARR_FAST_SHIFTS std::byte* write_stream(ByteSpan bytes, std::byte* out) const {
    constexpr std::size_t kPerFlush = BitWriter::kMaxUnflushed / kMaxCodeBits;
    BitWriter bits(out);
    const auto add = [&](std::byte byte) {
      bits.add(codes_[std::to_integer<std::size_t>(byte)],
               lengths_[std::to_integer<std::size_t>(byte)]);
    };
    std::size_t left = bytes.size();
    for (; left >= kPerFlush; left -= kPerFlush) {
#pragma GCC unroll 5
      for (std::size_t i = 1; i <= kPerFlush; ++i) add(bytes[left - i]);
      bits.flush();
    }
    while (left > 0) add(bytes[--left]);
    return bits.finish_with_mark();
  }

 private:
  static constexpr int kWeightsLog = 6;
  // The description's first byte is its size, or from this value on, says how many are listed.
  static constexpr int kListed = 128;
  static constexpr std::size_t kMaxListed = 128;

  unsigned weight(std::size_t byte) const {
    return lengths_[byte] == 0 ? 0 : longest_ + 1 - lengths_[byte];
  }

  std::byte* list_weights(std::size_t count, std::byte* out) const {
    *out++ = static_cast<std::byte>(kListed + count - 1);
    for (std::size_t byte = 0; byte < count; byte += 2) {
      *out++ =
          static_cast<std::byte>(weight(byte) << 4 | (byte + 1 < count ? weight(byte + 1) : 0));
    }
    return out;
  }

  std::byte* code_weights(std::size_t count, std::byte* out) const {
    FseEncoder::Counts occurrences = {};
    for (std::size_t byte = 0; byte < count; ++byte) ++occurrences[weight(byte)];
    const FseEncoder encoder(occurrences, kWeightsLog);
    if (encoder.mode() == TableMode::kOneSymbol) return nullptr;

    // Two states take turns.
    BitWriter bits(encoder.describe(out + 1));
    std::array<std::size_t, 2> states = {};
    for (std::size_t byte = count; byte-- > 0; bits.flush()) {
      std::size_t& state = states[byte % 2];
      state = byte + 2 >= count ? encoder.start(weight(byte))
                                : encoder.encode(state, weight(byte), bits);
    }
    encoder.finish(states[1], bits);
    encoder.finish(states[0], bits);
    std::byte* end = bits.finish_with_mark();
    *out = static_cast<std::byte>(end - out - 1);
    return end - out - 1 < kListed ? end : nullptr;
  }

  Lengths lengths_;
  unsigned longest_;
  std::array<std::uint32_t, 256> codes_ = {};
};

// Headers always have their longest form.
std::byte* write_plain(LiteralsType type, ByteSpan literals, std::byte* out) {
  store_le(out, static_cast<std::uint32_t>(literals.size() << 4 | 3 << 2 |
                                           static_cast<std::size_t>(type)));
  const ByteSpan stored = type == LiteralsType::kRepeated ? literals.first(1) : literals;
  copy_bytes(stored, out + 3);
  return out + 3 + stored.size();
}

// Returns the end, or null if coding is not worth its time in decoding.
std::byte* write_coded(ByteSpan literals, const ByteCounts& counts, std::byte* out) {
  constexpr std::size_t kHeaderSize = 5;
  const HuffmanCode code(counts);
  std::byte* const sizes = code.describe(out + kHeaderSize);
  if (sizes == nullptr) return nullptr;
  std::byte* end = sizes + 2 * (kStreams - 1);
  // Each stream's mark may take another byte.
  if (end - out + code.coded_size(counts) + kStreams > literals.size() * 63 / 64) return nullptr;

  const std::size_t share = (literals.size() + kStreams - 1) / kStreams;
  for (std::size_t stream = 0; stream + 1 < kStreams; ++stream) {
    const std::byte* start = end;
    end = code.write_stream(literals.subspan(stream * share, share), end);
    store_le(sizes + 2 * stream, static_cast<std::uint16_t>(end - start));
  }
  end = code.write_stream(literals.subspan((kStreams - 1) * share), end);
  const std::uint64_t header = (end - out - kHeaderSize) << 22 | literals.size() << 4 | 3 << 2 |
                               static_cast<std::size_t>(LiteralsType::kCoded);
  std::memcpy(out, &header, kHeaderSize);
  return end;
}

}  // namespace

std::byte* write_literals_section(ByteSpan literals, std::byte* out) {
  if (literals.size() >= kLeastCoded) {
    const ByteCounts counts = count_bytes(literals);
    if (std::ranges::max(counts) == literals.size()) {
      return write_plain(LiteralsType::kRepeated, literals, out);
    }
    if (std::byte* end = write_coded(literals, counts, out)) return end;
  }
  return write_plain(LiteralsType::kRaw, literals, out);
}

}  // namespace blazarr::zstd
