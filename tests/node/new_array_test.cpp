#include <gmock/gmock.h>

#include "blazarr/blazarr.h"

namespace blazarr {
namespace {

using ::testing::ElementsAre;

Json document_with(int zarr_format, std::string_view compressor) {
  return create_array(memory_store(), {.shape = {4},
                                       .compressors = std::vector<Json>(1, Json::parse(compressor)),
                                       .zarr_format = zarr_format})
      .metadata();
}

Json v3_compressor(std::string_view given) {
  return document_with(3, given).find("codecs")->if_array()->back();
}

Json v2_compressor(std::string_view given) { return *document_with(2, given).find("compressor"); }

TEST(NewArray, TranslatesCodecsBetweenFormats) {
  const char* v2 = R"({"id": "blosc", "cname": "lz4", "clevel": 3, "shuffle": 2, "blocksize": 0})";
  const char* v3 = R"({"name": "blosc", "configuration": {"cname": "lz4", "clevel": 3,
                       "shuffle": "bitshuffle", "typesize": 8, "blocksize": 0}})";
  EXPECT_EQ(v3_compressor(v2), Json::parse(v3));
  EXPECT_EQ(v2_compressor(v3), Json::parse(v2));
  EXPECT_EQ(*v3_compressor(R"("lz4")").find("name"), Json("numcodecs.lz4"));
}

TEST(NewArray, DeclaresZstdsChecksumOnlyInV3) {
  EXPECT_EQ(v3_compressor(R"("zstd")").find("configuration")->dump(),
            R"({"level": 0, "checksum": true})");
  EXPECT_EQ(v2_compressor(R"("zstd")").dump(), R"({"id": "zstd", "level": 0})");
}

TEST(NewArray, GuessesChunksThatDivideTheShards) {
  const Array array =
      create_array(memory_store(), {.shape = {5000, 5000}, .shards = Shape{999, 1000}});
  EXPECT_THAT(array.chunks(), ElementsAre(333, 500));
  EXPECT_EQ(array.shards(), (Shape{999, 1000}));
}

TEST(NewArray, NeverWritesAnEdgeOfZero) {
  EXPECT_THAT(create_array(memory_store(), {.shape = {0, 3}}).chunks(), ElementsAre(1, 3));
  const Array array =
      create_array(memory_store(), {.shape = {0}, .chunks = Shape{0}, .zarr_format = 2});
  EXPECT_EQ(array.metadata().find("chunks")->dump(), "[1]");
  EXPECT_THROW(create_array(memory_store(), {.shape = {3}, .chunks = Shape{0}}), MetadataError);
}

TEST(NewArray, RefusesWhatTheFormatCannotHold) {
  EXPECT_THROW(create_array(memory_store(), {.shape = {4}, .shards = Shape{4}, .zarr_format = 2}),
               ArgumentError);
  EXPECT_THROW(create_array(memory_store(), {.shape = {4}, .zarr_format = 4}), ArgumentError);
  EXPECT_THROW(create_array(memory_store(), {.dtype = {DataType::Kind::kInt, 3}}),
               UnsupportedError);
}

}  // namespace
}  // namespace blazarr
