#include "kernel/lz4.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <lz4.h>

#include <optional>
#include <vector>

#include "base/bytes.h"
#include "support/sample_bytes.h"

namespace blazarr {
namespace {

using std::string_view_literals::operator""sv;

std::string encode(const std::string& data) {
  std::string block(LZ4_compressBound(std::ssize(data)), '\0');
  block.resize(
      LZ4_compress_default(data.data(), block.data(), std::ssize(data), std::ssize(block)));
  return block;
}

// Both sides are heap blocks of the exact size, so that a sanitizer sees any overrun.
std::optional<std::string> decoded(decltype(decode_lz4) decode, std::string_view block,
                                   std::size_t size) {
  const std::vector<char> from(block.begin(), block.end());
  std::vector<std::byte> to(size);
  if (!decode(std::as_bytes(std::span(from)), to)) return std::nullopt;
  return std::string(text_of(to));
}

class Lz4 : public testing::TestWithParam<std::int64_t> {
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

TEST_P(Lz4, DecodesEveryPrefixOfWhatTheLibraryEncodes) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 150; ++round) {
    const std::string data = repeating_bytes(round < 40 ? round : random() % 3000, 600, round);
    const std::string block = encode(data);
    ASSERT_EQ(decoded(decode_lz4, block, data.size()), data);
    ASSERT_FALSE(decoded(decode_lz4, block, data.size() + 1));
    ASSERT_FALSE(decoded(decode_lz4, block + "x", data.size()));
    for (std::size_t size = 1; size < data.size(); size += 1 + random() % 100) {
      ASSERT_FALSE(decoded(decode_lz4, block, size));
      const std::string start = block.substr(0, size + data.size() / 128 + 16);
      ASSERT_EQ(decoded(decode_lz4_prefix, start, size), data.substr(0, size));
    }
  }
}

TEST_P(Lz4, AcceptsNoDamageThatTheLibraryRefuses) {
  std::mt19937_64 random(2);
  int accepted = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string data = repeating_bytes(500, 300, round);
    std::string block = encode(data);
    block[random() % block.size()] = static_cast<char>(random() % 4 == 0 ? 255 : random());
    if (round % 8 == 0) block.resize(random() % block.size());
    const std::size_t cut = 1 + random() % data.size();
    const auto prefix = decoded(decode_lz4_prefix, block, cut);
    const auto whole = decoded(decode_lz4, block, data.size());
    if (!whole) continue;
    ++accepted;
    ASSERT_EQ(LZ4_decompress_safe(block.data(), data.data(), std::ssize(block), std::ssize(data)),
              std::ssize(data));
    ASSERT_EQ(whole, data);
    ASSERT_EQ(prefix, data.substr(0, cut));
  }
  EXPECT_GT(accepted, 100);
}

// liblz4 accepts such a match, and returns whatever the output memory held before.
TEST_P(Lz4, RefusesAMatchAtDistanceZero) {
  // One literal, a match of 219 bytes, and eight more literals.
  constexpr std::string_view kBlock = "\x1FZ\0\0\xC8\x80stuvwxyz"sv;
  EXPECT_FALSE(decoded(decode_lz4, kBlock, 228));
  EXPECT_FALSE(decoded(decode_lz4_prefix, kBlock, 20));
}

INSTANTIATE_TEST_SUITE_P(EachInstructionSet, Lz4,
                         testing::ValuesIn(hwy::SupportedAndGeneratedTargets()));

}  // namespace
}  // namespace blazarr
