// The filter behaviour that cannot be compared with numcodecs. test_filters.py compares the rest.
#include <gtest/gtest.h>

#include <limits>

#include "blazarr/errors.h"
#include "codec/filter_chain.h"

namespace blazarr {
namespace {

using namespace std::string_literals;
using std::int16_t;
using std::int64_t;
using std::int8_t;
using std::uint32_t;
using std::uint8_t;

constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();

// The examples in the codec's specification.
TEST(BitRound, MatchesTheSpecification) {
  FilterChain bytes("bitround", R"({"keepbits": 3})", {.dtype = "uint8", .count = 10});
  EXPECT_EQ(bytes.encode(elements<uint8_t>({0, 1, 10, 11, 100, 123, 200, 208, 209, 255})),
            elements<uint8_t>({0, 1, 10, 12, 96, 128, 192, 192, 224, 224}));
  FilterChain floats("bitround", R"({"keepbits": 3})", {.dtype = "complex64", .count = 2});
  EXPECT_EQ(floats.encode(elements<float>({1.2F, 12.3F, 123.4F, 1234.5F})),
            elements<float>({1.25F, 12, 120, 1280}));
}

TEST(BitRound, KeepsSignsNaNsAndNaT) {
  FilterChain ints("bitround", R"({"keepbits": 3})", {.dtype = "int8", .count = 5});
  EXPECT_EQ(ints.encode(elements<int8_t>({127, -127, -128, -11, -1})),
            elements<int8_t>({112, -112, -128, -12, -1}));
  FilterChain times("bitround", R"({"keepbits": 1})", {.dtype = "<M8[s]", .count = 2});
  EXPECT_EQ(times.encode(elements<int64_t>({kLeast, kLeast + 1})),
            elements<int64_t>({kLeast, kLeast / 2}));
  FilterChain floats("bitround", R"({"keepbits": 3})", {.dtype = "float32", .count = 2});
  const std::string nans = elements<uint32_t>({0x7FFFFFFF, 0x7F800001});
  EXPECT_EQ(floats.encode(nans), nans);
}

TEST(BitRound, RoundsBigEndianFloats) {
  FilterChain chain("numcodecs.bitround", R"({"keepbits": 3})", {.dtype = ">f4", .zarr_format = 2});
  EXPECT_EQ(chain.encode("\x3F\x99\x99\x9A"), "\x3F\xA0\0\0"s);
}

TEST(ScaleOffset, IntegersAreExactOrRefused) {
  FilterChain chain("scale_offset", R"({"offset": -10, "scale": 3})", {.dtype = "int8"});
  EXPECT_EQ(chain.encode(elements<int8_t>({32})), elements<int8_t>({126}));
  EXPECT_EQ(chain.decode(elements<int8_t>({126})), elements<int8_t>({32}));
  EXPECT_THROW(chain.encode(elements<int8_t>({33})), ArgumentError);
  EXPECT_THROW(chain.decode(elements<int8_t>({125})), CorruptChunkError);
  FilterChain negate("scale_offset", R"({"scale": -1})", {.dtype = "int64"});
  EXPECT_THROW(negate.encode(elements<int64_t>({kLeast})), ArgumentError);
  EXPECT_THROW(negate.decode(elements<int64_t>({kLeast})), CorruptChunkError);
}

TEST(Filters, DecodeARangeLikeTheWhole) {
  const std::string values = elements<int16_t>({5, 7, 4, 100, -3, 0});
  const std::vector<std::pair<std::string, std::string>> filters = {
      {"numcodecs.delta", R"({"dtype": "<i2", "astype": "|i1"})"},
      {"numcodecs.astype", R"({"decode_dtype": "<i2", "encode_dtype": ">f8"})"},
      {"numcodecs.astype", R"({"decode_dtype": "<i4", "encode_dtype": "<i8"})"},
  };
  for (const auto& [name, settings] : filters) {
    FilterChain chain(name, settings, {.dtype = "int16", .count = 6, .zarr_format = 2});
    const std::string stored = chain.encode(values);
    EXPECT_EQ(chain.decode(stored, {2, 6}), values.substr(2, 6)) << settings;
    EXPECT_EQ(chain.decode(stored, {4, 4}), values.substr(4, 4)) << settings;
    for (const std::string& wrong : {stored.substr(1), stored + stored, ""s}) {
      EXPECT_THROW(chain.decode(wrong), CorruptChunkError) << settings;
      EXPECT_THROW(chain.decode(wrong, {4, 4}), CorruptChunkError) << settings;
    }
  }
}

TEST(PackBits, ChecksThePadding) {
  FilterChain chain("numcodecs.packbits", "{}", {.dtype = "bool", .count = 4, .zarr_format = 2});
  EXPECT_EQ(chain.encode("\1\0\0\x80"s), "\4\x90");
  EXPECT_EQ(chain.decode("\4\x90"), "\1\0\0\1"s);
  for (const std::string& wrong : {""s, "\4"s, "\3\x90"s, "\x0C\x90\0"s}) {
    EXPECT_THROW(chain.decode(wrong), CorruptChunkError);
  }
}

TEST(Filters, WriteCompleteSettings) {
  const FilterChain chain("numcodecs.fixedscaleoffset", R"({"offset": 1.0, "scale": 10})",
                          {.dtype = "float32"});
  EXPECT_EQ(chain.configuration().dump(),
            Json::parse(R"({"scale": 10, "offset": 1.0, "dtype": "<f4", "astype": "<f4"})").dump());
}

TEST(Filters, RefuseWrongSettings) {
  struct WrongSetting {
    std::string name, settings, dtype;
  };
  const std::vector<WrongSetting> cases = {
      {"bitround", "{}", "float32"},
      {"bitround", R"({"keepbits": 0})", "float32"},
      {"bitround", R"({"keepbits": 3})", "bool"},
      {"numcodecs.bitround", R"({"keepbits": 24})", "float32"},
      {"numcodecs.bitround", R"({"keepbits": 3})", "int32"},
      {"scale_offset", R"({"scale": 0})", "float32"},
      {"scale_offset", R"({"scale": 0.5})", "int32"},
      {"scale_offset", R"({"offset": 1})", "uint8"},
      {"scale_offset", R"({"shift": 1})", "float32"},
      {"scale_offset", "{}", "complex64"},
      {"numcodecs.delta", R"({"dtype": "<i4"})", "float32"},
      {"numcodecs.fixedscaleoffset", R"({"scale": 0, "offset": 1})", "float32"},
      {"numcodecs.quantize", R"({"digits": 5})", "float16"},
      {"numcodecs.astype", "{}", "int32"},
      {"numcodecs.packbits", "{}", "int32"},
  };
  for (const auto& [name, settings, dtype] : cases) {
    EXPECT_THROW(FilterChain(name, settings, {.dtype = dtype}), MetadataError) << name << settings;
  }
  EXPECT_THROW(FilterChain("numcodecs.astype", R"({"encode_dtype": "<U3"})", {.dtype = "int32"}),
               UnsupportedError);
}

// In memory, strings are pointers, which must never come from a file.
TEST(Filters, NeverSeeVariableSizeElements) {
  const Json settings = Json::parse(
      R"({"dtype": "<f8", "decode_dtype": "<f8", "encode_dtype": "<f8", "keepbits": 3,
          "digits": 1, "scale": 1, "offset": 0})");
  const ChunkFormat strings = ChunkFormat::array(DataType::parse("string"), {4}, "");
  for (const std::string name :
       {"astype", "bitround", "delta", "fixedscaleoffset", "packbits", "quantize"}) {
    const std::vector<CodecSpec> specs = {{"numcodecs." + name, settings}, {"numcodecs.vlen-utf8"}};
    EXPECT_THROW(CodecChain(specs, strings, {.zarr_format = 2}), MetadataError) << name;
  }
}

}  // namespace
}  // namespace blazarr
