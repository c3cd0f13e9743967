#include "format/array_document.h"

#include <gmock/gmock.h>

#include "blazarr/errors.h"

namespace blazarr {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;

Json with(std::string_view base, std::string_view changes) {
  Json document = Json::parse(base);
  const Json members = Json::parse(changes);
  for (const auto& [field, value] : *members.if_object()) document.set(field, value);
  return document;
}

Json v3(std::string_view changes) {
  return with(R"({"zarr_format": 3, "node_type": "array", "shape": [6, 6], "data_type": "int16",
                  "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [2, 3]}},
                  "chunk_key_encoding": "default", "fill_value": 0, "codecs": ["bytes"]})",
              changes);
}

Json v2(std::string_view changes) {
  return with(R"({"zarr_format": 2, "shape": [6, 6], "chunks": [2, 3], "dtype": ">i2", "order": "C",
                  "fill_value": null, "filters": null, "compressor": null})",
              changes);
}

Json rectilinear(const std::string& edges) {
  return v3(R"({"chunk_grid": {"name": "rectilinear", "configuration":
                {"kind": "inline", "chunk_shapes": )" +
            edges + "}}}");
}

auto named(const char* name) { return Field(&CodecSpec::name, name); }

TEST(ArrayDocument, LowersV2ToCodecs) {
  const ArrayMetadata metadata = parse_array_metadata(
      v2(R"({"order": "F", "filters": [{"id": "delta"}], "compressor": {"id": "zlib", "level": 1}})"),
      2);
  ASSERT_THAT(metadata.codecs,
              ElementsAre(named("transpose"), named("numcodecs.delta"), named("numcodecs.zlib")));
  EXPECT_EQ(metadata.codecs[0].configuration.dump(), R"({"order": [1, 0]})");
  EXPECT_EQ(metadata.codecs[2].configuration.dump(), R"({"level": 1})");
  EXPECT_EQ(metadata.dtype.name(), ">i2");
  EXPECT_EQ(metadata.fill_value, std::nullopt);
}

TEST(ArrayDocument, GivesEachKeyEncodingItsDefaultSeparator) {
  EXPECT_EQ(parse_key_encoding("default").separator, '/');
  EXPECT_EQ(parse_key_encoding(Json::parse(R"({"name": "v2"})")).separator, '.');
}

TEST(ArrayDocument, ReadsRectilinearGrids) {
  const ChunkGrid grid = parse_array_metadata(rectilinear("[[[1, 3], 3], 4]"), 3).grid;
  EXPECT_EQ(grid[0].count(6), 4);
  EXPECT_EQ(grid[0].edge(3), 3);
  EXPECT_EQ(grid[1].count(6), 2);
  for (const char* edges :
       {"[[1, 4], 4]", "[[0, 6], 4]", "[6]", "[[[6, 0]], 4]", "[[[4611686018427387904, 4]], 4]"}) {
    EXPECT_THROW(parse_array_metadata(rectilinear(edges), 3), MetadataError) << edges;
  }
}

TEST(ArrayDocument, GrowingExtendsARectilinearGridByWholeUnits) {
  Json document = rectilinear("[[2, 4], 4]");
  set_shape(document, 3, {9, 20}, {2, 2});
  EXPECT_EQ(*document.find("chunk_grid"), *rectilinear("[[2, 4, 4], 4]").find("chunk_grid"));
}

TEST(ArrayDocument, GrowingReplacesTheEdgeOfAnEmptyAxis) {
  Json document = v2(R"({"shape": [0, 6], "chunks": [0, 3], "custom": 1.50})");
  set_shape(document, 2, {4, 6}, {1, 1});
  EXPECT_EQ(document.dump(), v2(R"({"shape": [4, 6], "chunks": [1, 3], "custom": 1.50})").dump());
}

TEST(ArrayDocument, RefusesALastChunkThatEndsPastTheLargestIndex) {
  EXPECT_THROW(parse_array_metadata(
                   v2(R"({"shape": [9223372036854775807], "chunks": [2], "dtype": "|u1"})"), 2),
               MetadataError);
}

// Whatever a field holds, parsing succeeds or throws one of the library's errors.
TEST(ArrayDocument, SurvivesAnyValueInAnyField) {
  const Json values = Json::parse(R"([null, true, -1, 1.5, "", "x", [], [[]], [null, {}], {},
                                      {"name": 1}, {"name": "regular"}, {"id": null}, [{"id": "x"}]])");
  int refused = 0;
  for (const int zarr_format : {2, 3}) {
    const Json valid = zarr_format == 2 ? v2("{}") : v3("{}");
    for (const auto& member : *valid.if_object()) {
      for (const Json& value : *values.if_array()) {
        Json document = valid;
        document.set(member.first, value);
        try {
          EXPECT_THAT(parse_array_metadata(document, zarr_format).shape, ElementsAre(6, 6));
        } catch (const Error&) {
          ++refused;
        }
      }
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace blazarr
