#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "blazarr/errors.h"
#include "codec/filter_chain.h"
#include "codec/registry.h"

namespace blazarr {
namespace {

using std::int16_t;
using std::int64_t;
using std::int8_t;
using std::uint64_t;
using std::uint8_t;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

template <class From>
std::string cast(const std::vector<From>& values, const std::string& to,
                 const std::string& more = "") {
  const std::string dtype = DataType::of<From>().name();
  return FilterChain("cast_value", R"({"data_type": ")" + to + '"' + more + "}",
                     {.dtype = dtype, .count = std::ssize(values)})
      .encode(elements(values));
}

std::string rounding(const std::string& mode) { return R"(, "rounding": ")" + mode + '"'; }

constexpr const char* kClamp = R"(, "out_of_range": "clamp")";
constexpr const char* kWrap = R"(, "out_of_range": "wrap")";

TEST(CastValue, RoundsInEveryMode) {
  const std::vector<std::pair<std::string, std::vector<int8_t>>> modes = {
      {"nearest-even", {2, 4, -2, 1, -2}},     {"nearest-away", {3, 4, -3, 1, -2}},
      {"towards-zero", {2, 3, -2, 1, -1}},     {"towards-positive", {3, 4, -2, 2, -1}},
      {"towards-negative", {2, 3, -3, 1, -2}},
  };
  const std::vector<double> values = {2.5, 3.5, -2.5, 1.25, -1.75};
  for (const auto& [mode, expected] : modes) {
    EXPECT_EQ(cast(values, "int8", rounding(mode)), elements(expected)) << mode;
    // The same steps among float32's least values, and among those that are 2^39 apart.
    std::vector<double> tiny;
    std::vector<int64_t> huge;
    std::vector<float> tiny_expected;
    std::vector<float> huge_expected;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const int64_t base = (values[i] < 0 ? -1 : 1) * (int64_t{1} << 62);
      tiny.push_back(std::ldexp(values[i], -149));
      tiny_expected.push_back(std::ldexp(static_cast<float>(expected[i]), -149));
      huge.push_back(base + static_cast<int64_t>(std::ldexp(values[i], 39)));
      huge_expected.push_back(static_cast<float>(base + expected[i] * (int64_t{1} << 39)));
    }
    EXPECT_EQ(cast(tiny, "float32", rounding(mode)), elements(tiny_expected)) << mode;
    EXPECT_EQ(cast(huge, "float32", rounding(mode)), elements(huge_expected)) << mode;
  }
}

TEST(CastValue, RoundsALargeIntegerOnce) {
  const int64_t just_past_a_tie = (int64_t{1} << 62) + (int64_t{1} << 38) + 1;
  EXPECT_EQ(cast<int64_t>({just_past_a_tie}, "float32"), elements<float>({0x1p62F + 0x1p39F}));
}

TEST(CastValue, IntegersOutOfRangeFailClampOrWrap) {
  EXPECT_THROW(cast<double>({127.5}, "int8"), ArgumentError);
  EXPECT_THROW(cast<double>({0x1p64}, "uint64"), ArgumentError);
  EXPECT_THROW(cast<int64_t>({-1}, "uint64"), ArgumentError);
  EXPECT_EQ(cast<double>({128, -1e300}, "int8", kClamp), elements<int8_t>({127, -128}));
  EXPECT_EQ(cast<uint64_t>({UINT64_MAX}, "int64", kClamp), elements<int64_t>({INT64_MAX}));
  EXPECT_EQ(cast<double>({32768, 32769, -32769, 1e300, 0x1p64 + 4096}, "int16", kWrap),
            elements<int16_t>({-32768, -32767, 32767, 0, 4096}));
}

TEST(CastValue, FloatsOutOfRangeFailOrClamp) {
  EXPECT_THROW(cast<double>({65520}, "float16"), ArgumentError);
  EXPECT_EQ(cast<double>({65519, -0.0, kInfinity}, "float16"),
            elements<std::uint16_t>({0x7BFF, 0x8000, 0x7C00}));
  EXPECT_EQ(cast<double>({-1e6}, "float16", kClamp), elements<std::uint16_t>({0xFC00}));
  EXPECT_EQ(cast<double>({1e6, kNan}, "float8_e4m3fn", kClamp), elements<uint8_t>({0x7E, 0x7F}));
  EXPECT_THROW(cast<double>({kInfinity}, "float8_e4m3fn", kClamp), ArgumentError);
}

TEST(CastValue, OnlyTheScalarMapCastsNaNToAnInteger) {
  EXPECT_THROW(cast<double>({kNan}, "uint8", kClamp), ArgumentError);
  EXPECT_THROW(cast<double>({kInfinity}, "uint8", kWrap), ArgumentError);
  const std::string map =
      R"(, "scalar_map": {"encode": [["NaN", 9], ["+Infinity", 8], [1, 7], [1.0, 6]]})";
  EXPECT_EQ(cast<double>({-kNan, kInfinity, 1, 2}, "uint8", map), elements<uint8_t>({9, 8, 7, 2}));
}

TEST(CastValue, CarriesTheFillValue) {
  const Json settings = Json::parse(R"({"data_type": "uint8", "rounding": "nearest-even",
      "scalar_map": {"encode": [["NaN", 255]], "decode": [[255, "NaN"]]}})");
  const ChunkFormat decoded =
      ChunkFormat::array(DataType::of<double>(), {2}, elements<double>({kNan}));
  const auto codec = find_codec("cast_value")
                         .value_or(CodecDefinition{})
                         .make({.decoded = decoded, .configuration = settings, .creating = true});
  EXPECT_EQ(codec->encoded_format().dtype, DataType::of<uint8_t>());
  EXPECT_EQ(codec->encoded_format().fill_value, "\xFF");
  EXPECT_EQ(codec->configuration(), settings);
}

TEST(CastValue, ANewArraysFillValueMustSurvive) {
  FilterSetup setup = {.dtype = "float64", .fill = elements<double>({0.5})};
  EXPECT_THROW(FilterChain("cast_value", R"({"data_type": "int8"})", setup), MetadataError);
  setup.creating = false;
  EXPECT_NO_THROW(FilterChain("cast_value", R"({"data_type": "int8"})", setup));
}

TEST(CastValue, AStoredValueThatDoesNotFitIsCorrupt) {
  FilterChain chain("cast_value", R"({"data_type": "int16"})", {.dtype = "int8"});
  EXPECT_THROW(chain.decode(elements<int16_t>({128})), CorruptChunkError);
}

TEST(CastValue, RefusesWrongSettings) {
  EXPECT_THROW(cast<double>({0}, "float32", kWrap), MetadataError);
  EXPECT_THROW(cast<double>({0}, "bool"), MetadataError);
  for (const char* more :
       {R"(, "rounding": "up")", R"(, "other": 1)", R"(, "scalar_map": [])",
        R"(, "scalar_map": {"encode": [[1]]})", R"(, "scalar_map": {"encode": [[1, 300]]})"}) {
    EXPECT_THROW(cast<double>({0}, "int8", more), MetadataError) << more;
  }
}

}  // namespace
}  // namespace blazarr
