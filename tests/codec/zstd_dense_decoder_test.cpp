#include "codec/compressors/zstd/dense_decoder.h"

#include <zstd.h>

#include <map>

#include "codec/bytes_chain.h"
#include "codec/compressors/contexts.h"
#include "codec/compressors/zstd/block.h"
#include "codec/compressors/zstd/processor.h"
#include "codec/compressors/zstd/tables.h"

namespace blazarr {
namespace {

using std::string_literals::operator""s;

struct FrameOptions {
  int level = 3;
  bool checksum = false;
  bool states_size = true;
};

// Encodes one frame, in which a block ends after each part.
std::string encode(const std::vector<std::string>& parts, const FrameOptions& options = {}) {
  const ZstdEncoder encoder;
  std::size_t size = 0;
  for (const std::string& part : parts) size += part.size();
  ZSTD_CCtx_setParameter(encoder.get(), ZSTD_c_compressionLevel, options.level);
  ZSTD_CCtx_setParameter(encoder.get(), ZSTD_c_checksumFlag, options.checksum ? 1 : 0);
  if (options.states_size) ZSTD_CCtx_setPledgedSrcSize(encoder.get(), size);
  std::string frame(2 * size + kKiB, '\0');
  ZSTD_outBuffer out = {frame.data(), frame.size(), 0};
  for (const std::string& part : parts) {
    ZSTD_inBuffer in = {part.data(), part.size(), 0};
    ZSTD_compressStream2(encoder.get(), &out, &in, ZSTD_e_flush);
  }
  ZSTD_inBuffer nothing = {};
  ZSTD_compressStream2(encoder.get(), &out, &nothing, ZSTD_e_end);
  return frame.substr(0, out.pos);
}

// Words of a small vocabulary, so that every match is short.
std::string dense_bytes(std::size_t size, std::uint64_t seed = 1) {
  std::mt19937_64 random(seed);
  const std::string words = random_bytes(4 * kKiB, seed);
  std::string bytes;
  while (bytes.size() < size) bytes += words.substr(random() % 100 * 8, 7 + random() % 2);
  return bytes.substr(0, size);
}

// Both sides are heap blocks of the exact size, so that a sanitizer sees any overrun.
std::optional<std::string> decode(std::string_view frame, std::size_t size,
                                  std::size_t enough = SIZE_MAX) {
  const std::vector<char> from(frame.begin(), frame.end());
  std::vector<std::byte> to(size);
  if (!zstd::decode_if_dense(MemoryInput(std::as_bytes(std::span(from))), to, enough)) return {};
  return std::string(text_of(to).substr(0, enough));
}

std::optional<std::string> decode_with_library(std::string_view frame, std::size_t size) {
  std::string to(size, '\0');
  if (ZSTD_decompress(to.data(), size, frame.data(), frame.size()) != size) return {};
  return to;
}

// A block that no encoder is likely to write. Each of its tables has one symbol, by default for
// one literal, the latest offset and a match of three.
struct PlainBlock {
  std::size_t literals = 3000;
  std::size_t sequences = literals;
  std::string tables = "\x54\1\0\0"s;
  std::string stream = "\1";
  zstd::BlockType type = zstd::BlockType::kCompressed;

  std::string bytes(bool is_last) const {
    const auto byte = [](std::size_t value) { return static_cast<char>(value); };
    std::string content = {byte(literals << 4 | 0xc), byte(literals >> 4), byte(literals >> 12)};
    content += random_bytes(literals);
    content += sequences < 0x7f00 ? std::string{byte(128 + (sequences >> 8)), byte(sequences)}
                                  : std::string{byte(255), byte(sequences - 0x7f00),
                                                byte((sequences >> 8) - 0x7f)};
    content += tables + stream;
    return std::string(text_of(zstd::BlockHeader{is_last, type, content.size()}.bytes())) + content;
  }
};

// The magic number, no options, and a window of 1 MiB.
const std::string kPlainHeader = "\x28\xb5\x2f\xfd\0\x50"s;

std::string after_a_dense_block(const PlainBlock& last) {
  return kPlainHeader + PlainBlock().bytes(false) + last.bytes(true);
}

class DenseZstd : public testing::Test {
  void SetUp() override {
    if (!zstd::has_fast_shifts()) GTEST_SKIP() << "it needs x86-64 with BMI2";
  }
};

// A dense first block is followed by every kind of block, literals, table and repeated offset.
TEST_F(DenseZstd, DecodesWhatTheLibraryEncodes) {
  std::mt19937_64 random(1);
  for (const int level : {1, 2, 3, 5, 9, 16, 19}) {
    std::vector<std::string> parts = {dense_bytes(30'000, level), random_bytes(3000, level),
                                      std::string(140'000, 'x'), measurement_bytes(20'000)};
    for (int i = 0; i < 40; ++i) {
      const std::size_t size = 1 + random() % (i % 2 == 0 ? 200 : 5000);
      parts.push_back(i % 5 == 0 ? dense_bytes(size, level)
                                 : repeating_bytes(size, i % 3 == 0 ? 400 : 12, random()));
    }
    std::string data;
    for (const std::string& part : parts) data += part;
    const std::string frame =
        encode(parts, {.level = level, .checksum = level % 2 == 1, .states_size = level != 3});
    ASSERT_TRUE(decode(frame, data.size()) == data) << level;
    for (int i = 0; i < 4; ++i) {
      const std::size_t enough = 1 + random() % (i < 2 ? 30'000 : data.size());
      ASSERT_TRUE(decode(frame, data.size(), enough) == data.substr(0, enough)) << level;
    }
    std::string read(data.size(), '\0');
    ASSERT_TRUE(zstd::decode_if_dense(CountingInput(frame), std::as_writable_bytes(std::span(read)),
                                      data.size()));
    ASSERT_TRUE(read == data);
  }
}

TEST_F(DenseZstd, ReadsEachFormOfTheCountOfSequences) {
  for (const std::size_t count : {3000, 0x7eff, 0x7f00, 0x8000}) {
    const std::string frame = kPlainHeader + PlainBlock{.literals = count}.bytes(true);
    const std::optional<std::string> ours = decode(frame, 4 * count);
    EXPECT_TRUE(ours && ours == decode_with_library(frame, 4 * count)) << count;
  }
}

TEST_F(DenseZstd, KnowsEachSymbolForALength) {
  for (const auto& [field, symbols] : {std::pair(zstd::kLiterals, 36U), {zstd::kMatch, 53U}}) {
    for (unsigned symbol = 0; symbol < symbols; ++symbol) {
      const auto [base, extra_bits] = zstd::code_of(field, symbol);
      const std::uint32_t length = base + (extra_bits > 0 ? 1 : 0);
      const std::uint32_t stream = 1U << extra_bits | (length - base);
      PlainBlock block = {.literals = field == zstd::kLiterals ? length : 1, .sequences = 1};
      block.tables[1 + field] = static_cast<char>(symbol);
      block.stream.assign(reinterpret_cast<const char*>(&stream), 1 + extra_bits / 8);
      const std::string frame = after_a_dense_block(block);
      const std::size_t size = 12'000 + length + (field == zstd::kLiterals ? 3 : 1);
      const std::optional<std::string> ours = decode(frame, size);
      EXPECT_TRUE(ours && ours == decode_with_library(frame, size)) << field << " " << symbol;
    }
  }
}

TEST_F(DenseZstd, DeclinesEachFaultOfABlock) {
  ASSERT_TRUE(decode(after_a_dense_block({}), 24'000));
  ASSERT_TRUE(decode(after_a_dense_block({.tables = "\xfc"}), 24'000));
  const std::map<std::string, PlainBlock> faults = {
      {"reserved type", {.type = zstd::BlockType::kReserved}},
      {"reserved bits", {.tables = "\x55\1\0\0"s}},
      {"no such symbol", {.tables = "\x54\1\0\x35"s}},
      {"table too large", {.tables = "\x94\5\0\0"s}},
      {"too few literals", {.literals = 2000, .sequences = 3000}},
      {"no stream", {.stream = ""}},
      {"no mark in the stream", {.stream = "\0"s}},
      {"bits left over", {.stream = "\2"}},
      {"too few bits", {.tables = "\x54\1\2\0"s}},
      {"offset of 0", {.tables = "\x54\0\1\1"s, .stream = std::string(375, '\xff') + "\1"}},
      {"offset too far", {.tables = "\x54\1\x10\0"s, .stream = std::string(6000, '\0') + "\1"}},
  };
  for (const auto& [fault, block] : faults) {
    EXPECT_FALSE(decode(after_a_dense_block(block), 24'000)) << fault;
  }
  EXPECT_FALSE(decode(after_a_dense_block({.literals = 0x8001}), 12'000 + 4 * 0x8001));
  std::string only_literals = PlainBlock().bytes(true);
  only_literals.replace(
      0, zstd::BlockHeader::kSize,
      text_of(zstd::BlockHeader{true, zstd::BlockType::kCompressed, 3003}.bytes()));
  EXPECT_FALSE(decode(kPlainHeader + only_literals, 3000));
  // The tables of the frame before are gone.
  EXPECT_FALSE(decode(kPlainHeader + PlainBlock{.tables = "\xfc"}.bytes(true), 12'000));
}

TEST_F(DenseZstd, DeclinesHeadersThatAreNotPlainAndFramesThatAreCutShort) {
  const std::string block = PlainBlock().bytes(true);
  const std::map<std::string, std::string> headers = {
      {"wrong magic number", "\x29\xb5\x2f\xfd\0\x50"s},
      {"skippable", "\x50\x2a\x4d\x18\0\0\0\0"s},
      {"dictionary", "\x28\xb5\x2f\xfd\1\x50\7"s},
      {"other size", "\x28\xb5\x2f\xfd\x40\x50\0\0"s},
      {"window smaller than the block", "\x28\xb5\x2f\xfd\0\0"s},
  };
  for (const auto& [fault, header] : headers) EXPECT_FALSE(decode(header + block, 12'000)) << fault;
  const std::string frame = after_a_dense_block({});
  for (const std::size_t size : {100, 2500, 3020, 3022, 5000}) {
    EXPECT_FALSE(decode(frame.substr(0, size), 24'000)) << size;
  }
}

TEST_F(DenseZstd, LeavesOtherFramesToTheLibrary) {
  const std::string data = dense_bytes(30'000);
  const std::string frame = encode({data}, {.states_size = false});
  ASSERT_TRUE(decode(frame, data.size()));
  EXPECT_FALSE(decode(frame, data.size() - 1));
  EXPECT_FALSE(decode(frame, data.size() + 1));
  EXPECT_FALSE(decode(frame + "x", data.size()));
  EXPECT_FALSE(decode(frame + frame, 2 * data.size()));
  EXPECT_FALSE(decode(encode({random_bytes(30'000)}), 30'000));
  EXPECT_FALSE(decode(encode({repeating_bytes(200'000, 200)}), 200'000));
  EXPECT_FALSE(decode(kPlainHeader + PlainBlock{.sequences = 100}.bytes(true), 3300));
  EXPECT_TRUE(BytesChain({codec_named("zstd")}, 2 * data.size()).decode(frame + frame) ==
              data + data);
}

TEST_F(DenseZstd, AcceptsNoDamageThatTheLibraryRefuses) {
  std::mt19937_64 random(2);
  const std::vector<std::string> parts = {dense_bytes(16'000), repeating_bytes(1500, 40),
                                          repeating_bytes(100, 12), dense_bytes(400)};
  constexpr std::size_t kSize = 18'000;
  for (const bool checksum : {false, true}) {
    const std::string frame = encode(parts, {.checksum = checksum});
    ASSERT_TRUE(decode(frame, kSize));
    int accepted = 0;
    for (int round = 0; round < 1500; ++round) {
      std::string damaged = frame;
      damaged[random() % frame.size()] ^= static_cast<char>(1 << random() % 8);
      const std::optional<std::string> ours = decode(damaged, kSize);
      if (!ours) continue;
      ++accepted;
      ASSERT_TRUE(ours == decode_with_library(damaged, kSize));
    }
    EXPECT_TRUE(checksum || accepted > 100);
  }
}

TEST_F(DenseZstd, APartialReadChecksTheChecksumAndTheEnd) {
  const std::string data = dense_bytes(30'000);
  const BytesChain chain({codec_named("zstd")}, data.size());
  const ByteRange start = {.offset = 10, .size = 10};
  const std::string plain = encode({data});
  EXPECT_EQ(chain.decode(plain, start), data.substr(10, 10));
  EXPECT_FALSE(chain.try_decode(plain.substr(0, plain.size() - 1), start));
  std::string checked = encode({data}, {.checksum = true});
  checked.back() ^= 1;
  EXPECT_FALSE(chain.try_decode(checked, start));
}

}  // namespace
}  // namespace blazarr
