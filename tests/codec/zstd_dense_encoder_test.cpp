#define ZSTD_STATIC_LINKING_ONLY  // for the frame header
#include <zstd.h>

#include <cmath>

#include "base/function_ref.h"
#include "codec/bytes_chain.h"
#include "codec/compressors/zstd/block.h"
#include "codec/compressors/zstd/dense_decoder.h"
#include "codec/compressors/zstd/dense_encoder.h"
#include "codec/compressors/zstd/literals_encoder.h"
#include "codec/compressors/zstd/match_finder.h"
#include "codec/compressors/zstd/processor.h"
#include "support/exact_output.h"

namespace blazarr {
namespace {

using std::string_literals::operator""s;
using zstd::kMaxBlockSize;

std::string elements(std::size_t size, FunctionRef<float(std::size_t)> value_at) {
  std::vector<float> values(size / sizeof(float) + 1);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = value_at(i);
  return std::string(text_of(std::as_bytes(std::span(values)).first(size)));
}

// Temperatures with noise, in steps of one over `steps`.
std::string rounded_bytes(std::size_t size, float steps = 100, std::uint64_t seed = 1) {
  std::mt19937_64 random(seed);
  std::normal_distribution<float> temperature(280, 1);
  return elements(size,
                  [&](std::size_t) { return std::round(temperature(random) * steps) / steps; });
}

testing::AssertionResult decodes_to(ByteSpan frame, std::string_view data) {
  std::string decoded(data.size(), '\0');
  const std::size_t size =
      ZSTD_decompress(decoded.data(), decoded.size(), frame.data(), frame.size());
  if (size == data.size() && decoded == data) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "of " << data.size() << ": " << ZSTD_getErrorName(size);
}

// The input is a heap block of the exact size, so that a sanitizer sees any overrun.
testing::AssertionResult round_trips(std::string_view data, std::size_t most = SIZE_MAX) {
  const std::vector<char> input(data.begin(), data.end());
  ExactOutput out;
  const ByteSpan frame = zstd::encode_as_dense(std::as_bytes(std::span(input)), true, out);
  EXPECT_LE(frame.size(), std::min(most, ZSTD_compressBound(data.size())));
  return decodes_to(frame, data);
}

// Checks the section in a frame that has nothing else, and returns its size.
std::size_t literals_section_size(std::string_view literals) {
  std::vector<std::byte> room(literals.size() + zstd::kLiteralsSectionMargin);
  const ByteSpan section(room.data(),
                         zstd::write_literals_section(bytes_of(literals), room.data()));
  const zstd::BlockHeader header = {true, zstd::BlockType::kCompressed, section.size() + 1};
  std::string frame = "\x28\xb5\x2f\xfd\0\x50"s;
  frame.append(text_of(header.bytes())).append(text_of(section)).push_back(0);
  EXPECT_TRUE(decodes_to(bytes_of(frame), literals));
  return section.size();
}

bool is_taken(std::string_view data, std::size_t element_size = 4) {
  ExactOutput out;
  return zstd::encode_if_dense(bytes_of(data), element_size, false, out).has_value();
}

class DenseZstdEncoder : public testing::Test {
  void SetUp() override {
    if (!zstd::has_fast_shifts()) GTEST_SKIP() << "it needs x86-64 with BMI2";
  }
};

TEST_F(DenseZstdEncoder, PacksRoundedNumbersAsTightlyAsTheLibraryAndOurDecoderTakesThem) {
  for (const float steps : {100.F, 1024.F}) {
    const std::string data = rounded_bytes(400'000, steps);
    ExactOutput out;
    const ByteSpan frame = zstd::encode_if_dense(bytes_of(data), 4, true, out).value();
    EXPECT_TRUE(decodes_to(frame, data));
    ZSTD_frameHeader header;
    ASSERT_EQ(ZSTD_getFrameHeader(&header, frame.data(), frame.size()), 0);
    EXPECT_EQ(header.frameContentSize, data.size());
    EXPECT_GT(header.windowSize, zstd::MatchFinder::kMaxOffset);
    EXPECT_LT(frame.size(),
              1.03 * encode_with(codec_named("zstd", R"({"level": 3})"), data).size());
    std::vector<std::byte> decoded(data.size());
    ASSERT_TRUE(zstd::decode_if_dense(MemoryInput(frame), decoded, data.size()));
    EXPECT_TRUE(text_of(decoded) == data);
  }
}

TEST_F(DenseZstdEncoder, LeavesOtherChunksToTheLibrary) {
  constexpr std::size_t kSize = 200'000;
  const std::string rounded = rounded_bytes(kSize);
  ASSERT_TRUE(is_taken(rounded));
  EXPECT_FALSE(is_taken(rounded, 8));
  EXPECT_FALSE(is_taken(rounded.substr(0, 100'000)));
  EXPECT_FALSE(is_taken(rounded_bytes(kSize, 2)));
  EXPECT_FALSE(is_taken(random_bytes(kSize)));
  EXPECT_FALSE(is_taken(std::string(kSize, '\0')));
  EXPECT_FALSE(is_taken(elements(kSize, [](std::size_t i) { return std::sqrt(i % 1000 + 0.F); })));
}

TEST_F(DenseZstdEncoder, IsUsedOnlyWhereTheLevelIsLeftOpen) {
  const std::string data = rounded_bytes(200'000);
  const auto encode = [&](std::string_view settings) {
    return BytesChain({codec_named("zstd", settings)}, data.size(), {}, 4).encode(data);
  };
  ExactOutput out;
  for (const bool checksum : {false, true}) {
    const std::string ours(text_of(zstd::encode_as_dense(bytes_of(data), checksum, out)));
    EXPECT_EQ((ours.at(4) & 0x04) != 0, checksum);
    EXPECT_TRUE(encode(checksum ? R"({"checksum": true})" : "{}") == ours);
    EXPECT_TRUE(encode(checksum ? R"({"level": 2, "checksum": true})" : R"({"level": 2})") != ours);
  }
}

TEST_F(DenseZstdEncoder, EncodesEverySizeNearTheEndOfARangeOrBlock) {
  constexpr std::size_t kMost = kMaxBlockSize + 40;
  for (const std::string& data :
       {rounded_bytes(kMost, 3), rounded_bytes(kMost, 1024), std::string(kMost, 'x')}) {
    for (const std::size_t end : {std::size_t{30}, zstd::MatchFinder::kMaxRange, kMaxBlockSize}) {
      for (std::size_t size = end - 30; size <= end + 30; ++size) {
        ASSERT_TRUE(round_trips(data.substr(0, size)));
      }
    }
  }
}

// A chunk is chosen by its start, and anything may follow.
TEST_F(DenseZstdEncoder, EncodesAnyMixture) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 24; ++round) {
    std::string data;
    while (data.size() < 3 * kMaxBlockSize) {
      const std::size_t size = random() % (std::size_t{8} << random() % 16);
      const std::size_t kind = random() % 6;
      data += kind == 0   ? random_bytes(size, random())
              : kind == 1 ? std::string(size, static_cast<char>(random()))
              : kind == 2 ? repeating_bytes(size, 12 + random() % 400, random())
              : kind == 3 ? data.substr(random() % (data.size() + 1), size)
                          : rounded_bytes(size, static_cast<float>(1 << random() % 12), random());
    }
    ASSERT_TRUE(round_trips(data)) << round;
  }
}

TEST_F(DenseZstdEncoder, EncodesTheLongestLengthsAndOffsets) {
  constexpr std::size_t kMaxOffset = zstd::MatchFinder::kMaxOffset;
  for (const std::size_t offset : {kMaxOffset - 4, kMaxOffset, kMaxOffset + 4}) {
    for (const std::size_t literals : {0, 66'000, 131'000}) {
      const std::string start = random_bytes(offset + literals);
      ASSERT_TRUE(round_trips(start + start.substr(literals) + start.substr(literals),
                              offset <= kMaxOffset ? start.size() + kKiB : SIZE_MAX));
    }
  }
  // Amid many others, a sequence has more bits than can be written at once.
  const std::string repeated = random_bytes(33'000);
  for (int seed = 1; seed <= 8; ++seed) {
    ASSERT_TRUE(round_trips(repeated + random_bytes(kMaxBlockSize - repeated.size(), 2) +
                                rounded_bytes(8000, 100, seed) + random_bytes(66'000, 3) +
                                repeated + repeating_bytes(20'000, 40, seed),
                            2 * kMaxBlockSize - repeated.size()));
  }
}

TEST_F(DenseZstdEncoder, CountsFewSequencesAndTheMost) {
  // A key that comes back after each other element.
  std::string data = random_bytes(3 * kMaxBlockSize);
  for (std::size_t at = 2; at < data.size(); at += 8) data.replace(at, 6, "abcdab");
  for (std::size_t count = 120; count < 140; ++count) {
    ASSERT_TRUE(round_trips(data.substr(0, 8 * count), 4 * count));
  }
  ASSERT_TRUE(round_trips(data, data.size() / 2));
}

TEST_F(DenseZstdEncoder, CodesLiteralsNearTheirEntropy) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 150; ++round) {
    // From even to so skewed that Huffman's tree is deeper than the format allows.
    const double skew = std::array{1.0, 0.97, 0.8, 0.55}.at(round % 4);
    const std::size_t span = round % 3 == 0 ? 256 : 2 + random() % 255;
    std::vector<double> shares(span);
    const std::size_t used = 2 + random() % (span - 1);
    for (std::size_t i = 0; i < used; ++i) shares[i] = std::pow(skew, i);
    std::ranges::shuffle(shares, random);
    std::discrete_distribution<int> pick(shares.begin(), shares.end());
    std::string literals(round < 8 ? kMaxBlockSize : 250 + random() % 5000, '\0');
    for (char& literal : literals) literal = static_cast<char>(pick(random));

    double bits = 0;
    for (const double share : pick.probabilities())
      bits -= share > 0 ? share * std::log2(share) : 0;
    EXPECT_LT(literals_section_size(literals), literals.size() * (bits + 0.3) / 8 + 250) << round;
  }
  EXPECT_EQ(literals_section_size(""), 3);
  EXPECT_EQ(literals_section_size(std::string(5000, 'x')), 4);
  EXPECT_EQ(literals_section_size(random_bytes(5000)), 5003);
}

// Up to 128 weights are listed. More are coded, which they cannot be if they are all equal.
TEST_F(DenseZstdEncoder, DescribesEachCodeOrLeavesTheLiteralsRaw) {
  const auto with_highest = [](int highest) {
    std::string literals;
    for (int i = 0; i < 40 * highest; ++i) literals.push_back(static_cast<char>(i % highest));
    return literals.append(literals.size() / 3, static_cast<char>(highest));
  };
  for (const int highest : {1, 2, 96, 127, 128, 129, 255}) {
    const std::string literals = with_highest(highest);
    EXPECT_LT(literals_section_size(literals), literals.size() + (highest < 96 ? 4 : 0)) << highest;
  }
  EXPECT_EQ(literals_section_size(with_highest(192)), with_highest(192).size() + 3);

  // Old decoders refuse coded literals that are no smaller than raw ones.
  std::string barely;
  for (int i = 0; i < 256; ++i) barely.push_back(static_cast<char>(45 + i % 64));
  EXPECT_EQ(literals_section_size(barely), barely.size() + 3);
}

}  // namespace
}  // namespace blazarr
