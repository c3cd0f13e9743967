#include "blazarr/json.h"

#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "blazarr/errors.h"

namespace blazarr {
namespace {

std::string nested(std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); }

TEST(Json, KeepsOrderAndDigits) {
  const std::string text =
      R"({"z": [1.10, -0, 1E+2, 123456789012345678901234567890, 1e999], "a": {"NaN 1": "\" 2\\"}, )"
      R"("n": [NaN, -Infinity, Infinity, 3, true, false, null]})";
  EXPECT_EQ(Json::parse(text).dump(), text);
}

TEST(Json, SkipsAByteOrderMark) { EXPECT_EQ(Json::parse("\xEF\xBB\xBF[NaN]\r\n").dump(), "[NaN]"); }

TEST(Json, TheLastOfRepeatedKeysWins) {
  EXPECT_EQ(Json::parse(R"({"a": 1, "b": 2, "a": 3, "a": 4})").dump(), R"({"a": 4, "b": 2})");
}

TEST(Json, RefusesWhatIsNotJson) {
  using std::string_literals::operator""s;
  for (const std::string& text : {""s, "{"s, "[1,]"s, "nan"s, "NaNa"s, "[1 NaN]"s, "01"s, "1 2"s,
                                  "\"\xFF\""s, "\"\\"s, "{'a': 1}"s, "{}\0{"s}) {
    EXPECT_THROW(Json::parse(text), MetadataError) << text;
  }
}

TEST(Json, LimitsNesting) {
  const Json deepest = Json::parse(nested(256));
  EXPECT_EQ(deepest.dump(), nested(256));
  EXPECT_THROW(Json::parse(nested(257)), LimitError);
  EXPECT_THROW(Json::parse(nested(100'000)), LimitError);
  EXPECT_THROW(Json::array(Json::Array(1, deepest)).dump(), LimitError);
}

TEST(Json, SpellsDoublesShortly) {
  EXPECT_EQ(Json::array({0.1, 2.0, -0.0, 1e300, std::nan("")}).dump(),
            "[0.1, 2.0, -0.0, 1e+300, NaN]");
}

TEST(Json, ConvertsNumbersOnlyIfTheyFit) {
  EXPECT_EQ(Json::parse("9223372036854775807.0").to_int(), INT64_MAX);
  EXPECT_EQ(Json::parse("18446744073709551615").to_uint(), UINT64_MAX);
  EXPECT_EQ(Json::parse("1e3").to_int(), 1000);
  EXPECT_EQ(Json::parse("-0").to_uint(), 0);
  for (const char* text : {"9223372036854775808", "-9223372036854775809", "1.5", "NaN", "\"1\""}) {
    EXPECT_EQ(Json::parse(text).to_int(), std::nullopt) << text;
  }
  EXPECT_EQ(Json::parse("-1").to_uint(), std::nullopt);
  EXPECT_EQ(Json::parse("-1e999").to_double(), -std::numeric_limits<double>::infinity());
  EXPECT_EQ(Json::parse("1e-999").to_double(), 0);
}

TEST(Json, ComparesByValue) {
  EXPECT_EQ(Json::parse(R"({"a": 1.0, "b": NaN})"), Json::parse(R"({"b": NaN, "a": 1})"));
  EXPECT_NE(Json(INT64_MAX), Json(INT64_MAX - 1));
  EXPECT_NE(Json(1), Json(true));
}

TEST(Json, WritesTextThatReadsBack) {
  const Json text = std::string("\0\n\t\"\\ \u00e9\U0001F600", 12);
  EXPECT_EQ(Json::parse(text.dump()), text);
  EXPECT_THROW(Json("\xFF").dump(), ArgumentError);
  EXPECT_EQ(Json::parse(R"({"a":[1],"b":{}})").dump(2),
            "{\n  \"a\": [\n    1\n  ],\n  \"b\": {}\n}");
}

TEST(Json, KeepsLoneSurrogates) {
  const std::string lone = R"({"\udcff": ["\ud800", "\\ud800", NaN, "\udc00\ud800x"]})";
  EXPECT_EQ(Json::parse(lone).dump(), lone);
  const std::string mixed = R"(["\uFFFD\uD83D\uD83D\uDE00", ")"
                            "\xEF\xBF\xBD"
                            R"(\uDE00"])";
  EXPECT_EQ(Json::parse(mixed).dump(), "[\"\uFFFD\\ud83d\U0001F600\", \"\uFFFD\\ude00\"]");
  for (const char* text :
       {R"("\ud800)", R"("\ud80")", R"("\ud800\u")", R"(\ud800)", "\"\xED\xA0\x80\""}) {
    EXPECT_THROW(Json::parse(text), MetadataError) << text;
  }
}

TEST(Json, EditsObjects) {
  Json json;
  json.set("a", 1);
  json.set("b", 2);
  json.set("a", 3);
  EXPECT_TRUE(json.erase("b"));
  EXPECT_FALSE(json.erase("b"));
  EXPECT_EQ(json.dump(), R"({"a": 3})");
  EXPECT_THROW(Json(1).set("a", 1), ArgumentError);
}

TEST(Json, HandlesLargeObjects) {
  Json::Object members;
  for (int i = 0; i < 100'000; ++i) members.emplace_back(std::to_string(i), i);
  const Json large = Json::object(std::move(members));
  EXPECT_TRUE(Json::parse(large.dump()) == large);
}

}  // namespace
}  // namespace blazarr
