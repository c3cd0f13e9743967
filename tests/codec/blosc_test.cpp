// Our reader and writer of Blosc frames, compared with c-blosc. A program exports the zstd that it
// links, so here c-blosc uses the same version as we do.
#include <blosc.h>

#include "codec/bytes_chain.h"

namespace blazarr {
namespace {

struct BloscOptions {
  const char* compressor = "lz4";
  int shuffle = BLOSC_SHUFFLE;
  std::size_t width = 4;
  std::size_t block_size = 0;
  int level = 5;
};

std::string library_encode(std::string_view data, const BloscOptions& options) {
  std::string frame(data.size() + BLOSC_MAX_OVERHEAD, '\0');
  frame.resize(blosc_compress_ctx(options.level, options.shuffle, options.width, data.size(),
                                  data.data(), frame.data(), frame.size(), options.compressor,
                                  options.block_size, 1));
  return frame;
}

std::optional<std::string> library_decode(std::string_view frame, std::size_t size) {
  if (load_le<std::uint32_t>(&bytes_of(frame)[12]) > frame.size()) return std::nullopt;
  std::string data(size, '\0');
  if (blosc_decompress_ctx(frame.data(), data.data(), size, 1) != std::ssize(data)) return {};
  return data;
}

void check_reads(const std::string& data, const std::string& frame, std::mt19937_64& random,
                 int ranges) {
  const BytesChain chain({codec_named("blosc")}, data.size());
  CountingInput file(frame);
  ASSERT_TRUE(chain.decode(frame) == data);
  ASSERT_TRUE(chain.decode(file) == data);
  ASSERT_EQ(chain.decode(file, ByteRange{data.size() - 1, 1}), data.substr(data.size() - 1));
  for (int i = 0; i < ranges; ++i) {
    const ByteRange range = random_range(random, data.size());
    ASSERT_TRUE((i % 2 == 0 ? chain.decode(frame, range) : chain.decode(file, range)) ==
                data.substr(range.offset, range.size))
        << range.offset << " + " << range.size;
  }
}

std::vector<BloscOptions> all_options(std::size_t width) {
  std::vector<BloscOptions> all;
  for (const char* compressor : {"blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"}) {
    if (blosc_compname_to_compcode(compressor) < 0) continue;
    for (const int shuffle : {BLOSC_NOSHUFFLE, BLOSC_SHUFFLE, BLOSC_BITSHUFFLE}) {
      for (const std::size_t block_size : {0, 200, 4096}) {
        all.push_back({compressor, shuffle, width, block_size, 1});
      }
    }
  }
  return all;
}

testing::Message describe(const BloscOptions& options) {
  return testing::Message() << options.compressor << ", shuffle " << options.shuffle << ", width "
                            << options.width << ", blocks of " << options.block_size;
}

TEST(Blosc, ReadsEveryKindOfFrame) {
  std::mt19937_64 random(1);
  for (const std::size_t width : {1, 2, 3, 4, 8, 16, 17, 255}) {
    const std::string source = measurement_bytes(150'000, width);
    for (const BloscOptions& options : all_options(width)) {
      const std::string data = source.substr(0, 1 + random() % (source.size() >> random() % 8));
      SCOPED_TRACE(describe(options) << ", size " << data.size());
      check_reads(data, library_encode(data, options), random, 6);
    }
  }
}

TEST(Blosc, ReadsEveryTypeSizeWithALeftoverBlock) {
  std::mt19937_64 random(2);
  const std::string data = measurement_bytes(70'001);
  for (std::size_t width = 1; width <= BLOSC_MAX_TYPESIZE; ++width) {
    SCOPED_TRACE(width);
    check_reads(data, library_encode(data, {.width = width, .block_size = 2048}), random, 4);
  }
}

TEST(Blosc, ReadsPrefixesOfStreamsWithLongRuns) {
  std::mt19937_64 random(3);
  const std::string data = random_bytes(100'000) + std::string(20'000, 'x') +
                           random_bytes(100'000, 2) + measurement_bytes(30'000);
  for (const int shuffle : {BLOSC_NOSHUFFLE, BLOSC_SHUFFLE}) {
    const BloscOptions options = {.shuffle = shuffle, .width = shuffle + 1U, .level = 9};
    check_reads(data, library_encode(data, options), random, 500);
  }
}

TEST(Blosc, ReadsPlainCopiesAndIgnoresTrailingBytes) {
  std::mt19937_64 random(4);
  const std::string data = measurement_bytes(100'000);
  check_reads(data, library_encode(data, {.level = 0}), random, 10);
  check_reads(data, library_encode(data, {}) + random_bytes(data.size()), random, 10);
}

TEST(Blosc, FetchesOnlyWhatIsWanted) {
  const std::string data = measurement_bytes(400'000);
  const std::string frame = library_encode(data, {});
  CountingInput file(frame);
  EXPECT_EQ(BytesChain({codec_named("blosc")}, data.size()).decode(file, ByteRange{4000, 4}),
            data.substr(4000, 4));
  EXPECT_LT(file.bytes_read(), frame.size() / 10);
}

TEST(Blosc, DecodesALargeFrameAsItIsRead) {
  std::mt19937_64 random(5);
  const std::string data = random_bytes(5 * kMiB) + std::string(3 * kMiB + 3, 'x');
  const std::string frame = library_encode(data, {});
  check_reads(data, frame, random, 6);
  CountingInput file(frame);
  BytesChain({codec_named("blosc")}, data.size()).decode(file);
  EXPECT_FALSE(file.was_loaded());
}

std::string our_encode(std::string_view data, const BloscOptions& options) {
  return encode_with({"numcodecs.blosc", Json::object({{"cname", options.compressor},
                                                       {"clevel", options.level},
                                                       {"shuffle", options.shuffle},
                                                       {"typesize", options.width},
                                                       {"blocksize", options.block_size}})},
                     data);
}

void check_write(const std::string& data, const BloscOptions& options) {
  SCOPED_TRACE(describe(options) << ", level " << options.level << ", size " << data.size());
  const std::string ours = our_encode(data, options);
  const std::string theirs = library_encode(data, options);
  EXPECT_TRUE(library_decode(ours, data.size()) == data);
  // c-blosc gives up a little sooner on data that hardly compresses.
  EXPECT_LE(ours.size(), theirs.size());
  EXPECT_TRUE(ours == theirs || theirs.size() == data.size() + BLOSC_MAX_OVERHEAD);
}

TEST(Blosc, WritesTheFramesThatTheLibraryWrites) {
  std::mt19937_64 random(7);
  for (const std::size_t width : {1, 2, 3, 4, 8, 16, 17, 255}) {
    const std::string source = measurement_bytes(100'000, width);
    for (const BloscOptions& options : all_options(width)) {
      check_write(source.substr(0, 1 + random() % (source.size() >> random() % 11)), options);
    }
    check_write(random_bytes(70'001), {.width = width});
  }
}

TEST(Blosc, WritesLargeFramesAtEveryLevel) {
  const std::string data =
      measurement_bytes(50'000) + std::string(2 * kMiB, 'x') + random_bytes(9999);
  for (int level = 0; level <= 9; ++level) {
    for (const char* compressor : {"lz4", "zstd"}) {
      check_write(data, {.compressor = compressor, .width = 2, .level = level});
    }
  }
  check_write(random_bytes(2 * kMiB + 1), {});
}

// We may refuse damage that c-blosc overlooks, but never the other way round.
TEST(Blosc, AgreesWithTheLibraryOnDamagedFrames) {
  std::mt19937_64 random(6);
  const std::string data = measurement_bytes(5003);
  const BytesChain chain({codec_named("blosc")}, data.size());
  for (const BloscOptions& options : all_options(4)) {
    const std::string frame = library_encode(data, options);
    for (int i = 0; i < 200; ++i) {
      std::string damaged = frame;
      const std::size_t at = random() % (i % 2 == 0 ? 32 : frame.size());
      damaged[at] = static_cast<char>(damaged[at] ^ (1 << random() % 8));
      const ByteRange range = random_range(random, data.size());
      const auto part = chain.try_decode(damaged, range);
      if (const auto whole = chain.try_decode(damaged)) {
        ASSERT_TRUE(whole == library_decode(damaged, data.size()))
            << describe(options) << " " << at;
        ASSERT_TRUE(part == whole->substr(range.offset, range.size))
            << describe(options) << " " << at;
      }
    }
  }
}

}  // namespace
}  // namespace blazarr
