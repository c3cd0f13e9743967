#include <zstd.h>

#include "codec/bytes_chain.h"
#include "codec/compressors/contexts.h"

namespace blazarr {
namespace {

bool has_checksum(std::string_view frame) { return (frame.at(4) & 0x04) != 0; }

// A frame as a streaming encoder writes it.
std::string frame_without_size(std::string_view data) {
  const ZstdEncoder encoder;
  ZSTD_CCtx_setParameter(encoder.get(), ZSTD_c_contentSizeFlag, 0);
  std::string frame(ZSTD_compressBound(data.size()), '\0');
  frame.resize(ZSTD_compress2(encoder.get(), frame.data(), frame.size(), data.data(), data.size()));
  return frame;
}

std::string skippable_frame() { return {"\x50\x2a\x4d\x18\x03\0\0\0abc", 11}; }

TEST(Zstd, WritesAChecksumUnlessTheMetadataSaysNotTo) {
  const auto writes_checksum = [](std::string_view settings, ChainOptions options) {
    return has_checksum(
        BytesChain({codec_named("numcodecs.zstd", settings)}, 1, options).encode("x"));
  };
  EXPECT_TRUE(writes_checksum("{}", {.zarr_format = 2}));
  EXPECT_FALSE(writes_checksum(R"({"checksum": false})", {.zarr_format = 2}));
  EXPECT_FALSE(writes_checksum("{}", {.zarr_format = 3}));
  EXPECT_TRUE(writes_checksum("{}", {.zarr_format = 3, .creating = true}));
}

TEST(Zstd, ReadsFramesWithoutSizesAndSkippableFrames) {
  const std::string data = measurement_bytes(300'000);
  const BytesChain chain({codec_named("zstd")}, data.size());
  for (const std::string& stored :
       {frame_without_size(data), skippable_frame() + frame_without_size(data.substr(0, 99)) +
                                      frame_without_size(data.substr(99)) + skippable_frame()}) {
    EXPECT_TRUE(chain.decode(stored) == data);
    EXPECT_EQ(chain.decode(stored, ByteRange{90, 20}), data.substr(90, 20));
  }
  EXPECT_FALSE(chain.try_decode(frame_without_size(data + "x"), ByteRange{0, 4}));
}

TEST(Zstd, APartialReadStillChecksTheWholeFrame) {
  const std::string data = std::string(300'000, 'x') + random_bytes(300'000);
  const BytesChain chain({codec_named("zstd")}, data.size());
  const std::string stored = chain.encode(data);
  const ByteRange start = {.offset = 10, .size = 10};
  EXPECT_EQ(chain.decode(stored, start), data.substr(10, 10));
  EXPECT_FALSE(chain.try_decode(stored.substr(0, stored.size() - 1), start));
  EXPECT_FALSE(chain.try_decode(stored + stored, start));
  EXPECT_FALSE(chain.try_decode(encode_with(codec_named("zstd"), data + "x"), start));

  std::string damaged = encode_with(codec_named("zstd", R"({"checksum": true})"), data);
  damaged[damaged.size() - 100] ^= 1;
  EXPECT_FALSE(chain.try_decode(damaged, start));
}

class LargeZstdChunk : public testing::Test {
 protected:
  // Raw, repeated and compressed blocks, and more than one step of the encoder.
  const std::string data =
      random_bytes(5 * kMiB) + std::string(12 * kMiB, '\0') + measurement_bytes(kMiB + 5);
  const BytesChain chain{{codec_named("zstd", R"({"level": 1})")}, data.size()};
};

TEST_F(LargeZstdChunk, IsDecodedAsItIsRead) {
  const std::string checked = encode_with(codec_named("zstd", R"({"checksum": true})"), data);
  EXPECT_EQ(ZSTD_getFrameContentSize(checked.data(), checked.size()), data.size());
  for (const std::string& stored :
       {checked, frame_without_size(data.substr(0, kMiB)) + skippable_frame() +
                     frame_without_size(data.substr(kMiB))}) {
    CountingInput file(stored);
    EXPECT_TRUE(chain.decode(file) == data);
    EXPECT_FALSE(file.was_loaded());
    // Each byte is read once, except for the headers from which the decoder is chosen.
    EXPECT_NEAR(file.bytes_read(), stored.size() + 16, 16);
  }
  for (const std::string& damaged :
       {checked.substr(0, checked.size() - 1), checked.substr(0, checked.size() - 4) + "oops",
        checked + "oops", checked + frame_without_size("x")}) {
    CountingInput file(damaged);
    EXPECT_FALSE(chain.try_decode(file));
  }
}

TEST_F(LargeZstdChunk, IsReadOnlyAsFarAsIsWanted) {
  const std::string stored = chain.encode(data);
  CountingInput file(stored);
  EXPECT_EQ(chain.decode(file, ByteRange{200'000, 8}), data.substr(200'000, 8));
  EXPECT_LT(file.bytes_read(), stored.size() / 10);
}

}  // namespace
}  // namespace blazarr
