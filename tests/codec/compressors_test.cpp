// What every bytes-to-bytes codec must do, and the oddities of the simpler ones.
#include <gmock/gmock.h>

#include <set>

#include "codec/bytes_chain.h"
#include "codec/registry.h"

namespace blazarr {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr ChainOptions kNewV3 = {.zarr_format = 3, .creating = true};
constexpr ChainOptions kNewV2 = {.zarr_format = 2, .creating = true};

struct Case {
  const char* name;
  const char* settings = "{}";
  bool has_checksum = false;
  // Whether encoded chunks may be joined end to end.
  bool concatenates = false;
};

constexpr auto kCases = std::to_array<Case>({
    {"blosc"},
    {"blosc", R"({"cname": "lz4", "shuffle": "shuffle", "typesize": 4})"},
    {"crc32c", "{}", true},
    {"gzip", "{}", true, true},
    {"gzip", R"({"level": 0})", true, true},
    {"zstd", R"({"checksum": true})", true, true},
    {"zstd", R"({"level": -5})", false, true},
    {"numcodecs.adler32", "{}", true},
    {"numcodecs.blosc"},
    {"numcodecs.bz2", "{}", true, true},
    {"numcodecs.crc32", R"({"location": "end"})", true},
    {"numcodecs.crc32c", R"({"location": "start"})", true},
    {"numcodecs.fletcher32", "{}", true},
    {"numcodecs.gzip", "{}", true, true},
    {"numcodecs.jenkins_lookup3", R"({"initval": 7})", true},
    {"numcodecs.lz4"},
    {"numcodecs.lzma", R"({"preset": 0})", true, true},
    {"numcodecs.lzma", R"({"format": 2, "preset": 0})", false, true},
    {"numcodecs.lzma",
     R"({"format": 3, "filters": [{"id": 3, "dist": 4}, {"id": 33, "preset": 0}]})", false, true},
    {"numcodecs.shuffle", R"({"elementsize": 4})"},
    {"numcodecs.nvcomp_batch", R"({"algorithm": "lz4"})"},
    {"numcodecs.nvcomp_batch", R"({"algorithm": "snappy"})"},
    {"numcodecs.zlib", "{}", true, true},
    {"numcodecs.zstd", "{}", false, true},
});

TEST(BytesCodecs, AllHaveACase) {
  std::set<std::string_view> tested;
  for (const Case& each : kCases) tested.insert(each.name);
  for (const BuiltinCodec& codec : builtin_codecs()) {
    if (codec.kind != CodecKind::kBytesToBytes) continue;
    EXPECT_TRUE(tested.contains(codec.name)) << codec.name;
  }
}

class EveryBytesCodec : public testing::TestWithParam<std::size_t> {
 protected:
  static const Case& current() { return kCases.at(GetParam()); }
  static CodecSpec codec() { return codec_named(current().name, current().settings); }
};

INSTANTIATE_TEST_SUITE_P(Builtin, EveryBytesCodec, testing::Range(std::size_t{0}, kCases.size()),
                         [](const auto& test) {
                           std::string name = kCases.at(test.param).name;
                           std::ranges::replace(name, '.', '_');
                           return name + "_" + std::to_string(test.param);
                         });

TEST_P(EveryBytesCodec, DecodesWhatItEncodedInWholeAndInPart) {
  std::mt19937_64 random(GetParam());
  for (const std::string& data : {random_bytes(4), random_bytes(5000), std::string(70'000, '\0'),
                                  measurement_bytes(300'000)}) {
    const BytesChain chain({codec()}, data.size());
    const std::string stored = chain.encode(data);
    CountingInput file(stored);
    EXPECT_TRUE(chain.decode(stored) == data);
    EXPECT_TRUE(chain.decode(file) == data);
    for (int i = 0; i < 3; ++i) {
      const ByteRange range = random_range(random, data.size());
      EXPECT_TRUE(chain.decode(file, range) == data.substr(range.offset, range.size));
    }
  }
}

TEST_P(EveryBytesCodec, DecodesWithoutKnowingTheSize) {
  // Stored deflate has no fixed size, and leaves zeros to compress far beyond any first guess.
  const std::string data(400'000, '\0');
  const CodecSpec inner = codec_named("numcodecs.zlib", R"({"level": 0})");
  if (current().name == std::string_view("numcodecs.shuffle")) {
    GTEST_SKIP() << "takes only whole elements";
  }
  const BytesChain chain({inner, codec()}, data.size());
  const std::string stored = chain.encode(data);
  EXPECT_TRUE(chain.decode(stored) == data);
  EXPECT_FALSE(BytesChain({inner, codec()}, 1000).try_decode(stored));
}

TEST_P(EveryBytesCodec, TakesNoBytes) {
  const BytesChain chain({codec()}, 0);
  EXPECT_EQ(chain.decode(chain.encode("")), "");
}

TEST_P(EveryBytesCodec, RefusesEveryTruncation) {
  const std::string data = measurement_bytes(600);
  const BytesChain chain({codec()}, data.size());
  const std::string stored = chain.encode(data);
  for (std::size_t size = 0; size < stored.size(); ++size) {
    EXPECT_FALSE(chain.try_decode(stored.substr(0, size))) << size;
    EXPECT_FALSE(chain.try_decode(stored.substr(0, size), ByteRange{0, 4})) << size;
  }
}

TEST_P(EveryBytesCodec, RefusesTooFewAndTooManyBytes) {
  const BytesChain chain({codec()}, 1000);
  for (const std::size_t size : {0, 996, 1004, 100'000}) {
    const std::string stored = encode_with(codec(), measurement_bytes(size));
    EXPECT_THAT(
        [&] { chain.decode(stored); },
        ThrowsMessage<CorruptChunkError>(HasSubstr(size < 2000 ? current().name : "bytes")));
    EXPECT_FALSE(chain.try_decode(stored, ByteRange{0, 4})) << size;
  }
}

TEST_P(EveryBytesCodec, SurvivesFlippedBitsAndItsChecksumCatchesThem) {
  const std::string data = measurement_bytes(600);
  const BytesChain chain({codec()}, data.size());
  const std::string stored = chain.encode(data);
  for (std::size_t at = 0; at < stored.size(); ++at) {
    std::string damaged = stored;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << at % 8));
    const std::string result = chain.try_decode(damaged).value_or(data);
    EXPECT_EQ(result.size(), data.size());
    EXPECT_TRUE(result == data || !current().has_checksum) << at;
  }
}

TEST_P(EveryBytesCodec, ReadsJoinedStreamsOnlyWhereTheFormatHasThem) {
  const std::string data = measurement_bytes(3000);
  const std::string stored = encode_with(codec(), data.substr(0, 1000)) +
                             encode_with(codec(), data.substr(1000)) + encode_with(codec(), "");
  EXPECT_EQ(BytesChain({codec()}, data.size()).try_decode(stored) == data, current().concatenates);
}

TEST_P(EveryBytesCodec, CompleteSettingsAreStable) {
  const Json complete = BytesChain({codec()}, 400, kNewV3).last_configuration();
  EXPECT_EQ(BytesChain({{current().name, complete}}, 400, kNewV3).last_configuration(), complete);
}

void expect_settings(const CodecSpec& codec, const ChainOptions& options, std::size_t width,
                     std::string_view expected) {
  EXPECT_EQ(BytesChain({codec}, 600 * width, options, width).last_configuration().dump(),
            Json::parse(expected).dump());
}

TEST(BytesCodecs, SpellSettingsAsTheirNameAndFormatDo) {
  expect_settings(codec_named("zstd"), kNewV3, 1, R"({"level": 0, "checksum": true})");
  expect_settings(codec_named("numcodecs.zstd", R"({"level": "3", "checksum": true})"), kNewV2, 1,
                  R"({"level": 3})");
  expect_settings(codec_named("gzip", R"({"level": -1})"), kNewV3, 1, R"({"level": 6})");
  expect_settings(
      codec_named("blosc", R"({"nthreads": 2})"), kNewV3, 8,
      R"({"cname": "zstd", "clevel": 5, "shuffle": "shuffle", "blocksize": 0, "typesize": 8})");
  expect_settings(
      codec_named("blosc", R"({"shuffle": "-1"})"), kNewV3, 300,
      R"({"cname": "zstd", "clevel": 5, "shuffle": "bitshuffle", "blocksize": 0, "typesize": 1})");
  expect_settings(codec_named("numcodecs.blosc", R"({"shuffle": -1, "typesize": 4})"), kNewV2, 4,
                  R"({"cname": "lz4", "clevel": 5, "shuffle": -1, "blocksize": 0})");
  expect_settings(codec_named("numcodecs.shuffle"), kNewV3, 8, R"({"elementsize": 8})");
  expect_settings(codec_named("numcodecs.shuffle"), kNewV2, 8, R"({"elementsize": 4})");
  expect_settings(codec_named("numcodecs.crc32", R"({"location": "start"})"), kNewV2, 1, "{}");
}

TEST(BytesCodecs, NameTheSettingThatIsWrong) {
  for (const auto& [name, settings, wrong] : std::to_array<std::array<const char*, 3>>({
           {"zstd", R"({"level": 23})", "level"},
           {"gzip", R"({"level": 10})", "level"},
           {"blosc", R"({"cname": "lz5"})", "cname"},
           {"blosc", R"({"shuffle": "yes"})", "shuffle"},
           {"numcodecs.blosc", R"({"shuffle": 3})", "shuffle"},
           {"numcodecs.bz2", R"({"level": 0})", "level"},
           {"numcodecs.crc32", R"({"location": "middle"})", "location"},
           {"numcodecs.shuffle", R"({"elementsize": 7})", "elementsize"},
           {"numcodecs.lzma", R"({"preset": 10})", "preset"},
           {"numcodecs.lzma", R"({"format": 2, "check": 4})", "check"},
           {"numcodecs.lzma", R"({"format": 3})", "filters"},
           {"numcodecs.lzma", R"({"format": 3, "filters": [{"id": 3}]})", "filters"},
           {"numcodecs.lzma", R"({"format": 3, "filters": [7]})", "id"},
           {"numcodecs.lzma", R"({"format": 2, "filters": [{"id": 33}]})", "filters"},
       })) {
    const CodecSpec codec = codec_named(name, settings);
    EXPECT_THAT([&] { BytesChain({codec}, 400, kNewV3); },
                ThrowsMessage<MetadataError>(HasSubstr(wrong)));
  }
}

TEST(BytesCodecs, RefuseToCreateChunksThatTheyCannotHold) {
  for (const char* name : {"blosc", "numcodecs.lz4"}) {
    EXPECT_THROW(BytesChain({codec_named(name)}, 2 * kGiB, kNewV3), LimitError);
    EXPECT_NO_THROW(BytesChain({codec_named(name)}, kGiB, kNewV3));
  }
}

TEST(BytesCodecs, DoNotBelieveASizeThatTheInputCannotHold) {
  const CodecSpec inner = codec_named("gzip");
  for (const auto& [name, at] : {std::pair("numcodecs.lz4", 0), std::pair("numcodecs.blosc", 4)}) {
    std::string stored = encode_with(codec_named(name), std::string(100'000, '\0'));
    stored[at + 3] = 0x02;
    const BytesChain chain({inner, codec_named(name)}, kGiB / 16);
    EXPECT_THAT([&] { chain.decode(stored, ByteRange{0, 1}); },
                ThrowsMessage<CorruptChunkError>(testing::ContainsRegex("can hold|do not make")));
  }
}

TEST(Deflate, ReadsEitherWrapperUnderEitherNameAndSkipsPadding) {
  const std::string data = measurement_bytes(2000);
  for (const char* writer : {"gzip", "numcodecs.zlib"}) {
    const std::string stored = encode_with(codec_named(writer), data);
    for (const char* reader : {"gzip", "numcodecs.zlib"}) {
      const BytesChain chain({codec_named(reader)}, data.size());
      EXPECT_EQ(chain.try_decode(stored), data);
      EXPECT_EQ(chain.try_decode(stored + std::string(9, '\0')), data);
      EXPECT_FALSE(chain.try_decode(stored + "stray"));
    }
  }
}

TEST(Lzma, RefusesAHugeDictionaryThatTheSettingsDoNotAskFor) {
  const CodecSpec codec = codec_named("numcodecs.lzma", R"({"format": 2})");
  std::string stored = encode_with(codec, "some bytes");
  stored.replace(1, 4, "\xff\xff\xff\xff");
  EXPECT_THAT([&] { BytesChain({codec}, 10).decode(stored); },
              ThrowsMessage<CorruptChunkError>(HasSubstr("dictionary")));
}

}  // namespace
}  // namespace blazarr
