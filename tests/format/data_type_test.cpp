#include "blazarr/data_type.h"

#include <gmock/gmock.h>

#include "blazarr/errors.h"
#include "format/data_type_json.h"
#include "format/fill_value.h"

namespace blazarr {
namespace {

using std::string_literals::operator""s;

std::string element(std::string_view type, std::string_view json) {
  return element_from_json(Json::parse(json), DataType::parse(type));
}

TEST(DataType, NamesParseToThemselves) {
  for (const char* name :
       {"bool", "int8", "uint64", "float16", "complex128", "bfloat16", "r24", "float8_e4m3fn",
        "string", "bytes", ">i2", ">c8", "|S3", ">U2", "<M8", ">m8[10ms]"}) {
    const DataType dtype = DataType::parse(name);
    EXPECT_EQ(dtype.name(), name);
    EXPECT_EQ(data_type_from_json(data_type_to_json(dtype, 3), 3),
              dtype.with_byte_order(std::endian::native));
  }
}

TEST(DataType, IgnoresAByteOrderThatMeansNothing) {
  EXPECT_EQ(DataType::parse(">u1"), DataType::of<std::uint8_t>());
  EXPECT_EQ(DataType::parse(">S4"), DataType::parse("|S4"));
  EXPECT_NE(DataType::parse(">u2"), DataType::parse("<u2"));
  EXPECT_EQ(DataType::parse("<M8[\u03bcs]"), DataType::parse("<M8[1us]"));
}

TEST(DataType, RefusesWhatItDoesNotKnow) {
  for (const char* name : {"", "<", "int4", "<i3", "<f16", "r", "r12", "|S0", "<M4", "<M8[x]",
                           "<M8[0s]", "<i4[s]", "|O"}) {
    EXPECT_THROW(DataType::parse(name), UnsupportedError) << name;
  }
  EXPECT_THROW(DataType::parse("<U9223372036854775807"), LimitError);
}

TEST(DataType, PacksTheFieldsOfAStruct) {
  const Json json = Json::parse(R"([["a", ">i2", [2, 3]], ["b", [["c", "|u1"]]]])");
  const DataType dtype = data_type_from_json(json, 2);
  EXPECT_EQ(dtype.size(), 13);
  EXPECT_EQ(data_type_to_json(dtype, 2), json);
  EXPECT_EQ(dtype.with_byte_order(std::endian::little).fields()[0].type.name(), "int16");
  EXPECT_THROW(data_type_to_json(dtype, 3), UnsupportedError);
  EXPECT_THROW(DataType::structure({{"a", {}}, {"a", {}}}), MetadataError);
  EXPECT_THROW(DataType::structure({{"a", DataType::parse("string")}}), MetadataError);
  EXPECT_THROW(DataType::structure({{"a", {}, {1 << 30, 1 << 30}}}), LimitError);
}

TEST(FillValue, ReadsEverySpelling) {
  EXPECT_EQ(element("bool", "1"), "\1");
  EXPECT_EQ(element(">i2", R"("-2")"), "\xFF\xFE");
  EXPECT_EQ(element("uint16", "258.0"), "\2\1");
  EXPECT_EQ(element(">f4", R"("0x7fc00001")"), "\x7F\xC0\0\1"s);
  EXPECT_EQ(element(">f4", "NaN"), "\x7F\xC0\0\0"s);
  EXPECT_EQ(element(">f2", R"("-Infinity")"), "\xFC\0"s);
  EXPECT_EQ(element(">c8", "[1, -0.0]"), "\x3F\x80\0\0\x80\0\0\0"s);
  EXPECT_EQ(element(">M8[s]", R"("NaT")"), "\x80\0\0\0\0\0\0\0"s);
  EXPECT_EQ(element("|S3", R"("YQ==")"), "a\0\0"s);
  EXPECT_EQ(element("r16", "[1, 255]"), "\1\xFF");
  EXPECT_EQ(element(">U2", R"("\u00e9")"), "\0\0\0\xE9\0\0\0\0"s);
  EXPECT_EQ(element("string", "0"), "0");
}

TEST(FillValue, RefusesWhatTheTypeCannotHold) {
  const std::vector<std::pair<const char*, const char*>> cases = {{"int8", "128"},
                                                                  {"uint8", "-1"},
                                                                  {"uint8", "256"},
                                                                  {"int32", "0.5"},
                                                                  {"int32", "NaN"},
                                                                  {"bool", "2"},
                                                                  {"float32", "null"},
                                                                  {"float32", R"("0x7fc0")"},
                                                                  {"float8_e4m3fn", "Infinity"},
                                                                  {"complex64", "[1]"},
                                                                  {"|S1", R"("YWI=")"},
                                                                  {"bytes", R"("!!")"},
                                                                  {"<U1", R"("ab")"},
                                                                  {"r8", "[256]"},
                                                                  {"string", "[]"}};
  for (const auto& [type, json] : cases) {
    EXPECT_THROW(element(type, json), MetadataError) << type << " " << json;
  }
}

TEST(FillValue, KeepsEveryBitInV3) {
  for (const char* name : {"float16", "bfloat16", "float8_e3m4", "float8_e4m3fn", "float8_e5m2fnuz",
                           "float8_e8m0fnu", "int8"}) {
    const DataType dtype = DataType::parse(name);
    for (int bits = 0; bits < 1 << (8 * dtype.size()); bits += dtype.size() == 1 ? 1 : 17) {
      std::string bytes = {static_cast<char>(bits), static_cast<char>(bits >> 8)};
      bytes.resize(dtype.size());
      ASSERT_EQ(element(name, element_to_json(bytes, dtype).dump()), bytes) << name << " " << bits;
    }
  }
}

}  // namespace
}  // namespace blazarr
