// Checks that reads and writes through the C++ API give the same results on a GPU as on the CPU.
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <numeric>

#include "base/arithmetic.h"
#include "blazarr/blazarr.h"
#include "gpu/gpu_bytes.h"
#include "support/sample_bytes.h"
#include "support/scoped_settings.h"

namespace blazarr {
namespace {

constexpr const char* kLz4 = R"(["lz4"])";
constexpr const char* kZstd =
    R"([{"name": "zstd", "configuration": {"level": 1, "checksum": false}}, "crc32c"])";
constexpr const char* kShuffledLz4 = R"([{"id": "shuffle", "elementsize": 4}, "lz4"])";

Array make_array(const Location& location, ArrayOptions options, std::string_view compressors) {
  const Json list = Json::parse(compressors);
  options.compressors = *list.if_array();
  return create_array(location, options);
}

void write_on_cpu(const Array& array, const std::string& bytes) {
  array.select().write({bytes.data(), array.dtype(), array.shape()});
}

std::string read_on_cpu(const Array& array) {
  std::string bytes(product(array.shape()) * array.dtype().size(), '?');
  array.select().read({bytes.data(), array.dtype(), array.shape()});
  return bytes;
}

void write_from_gpu(const Array& array, const std::string& bytes) {
  array.select().write(as_values(GpuBytes(bytes).view(array.dtype(), array.shape())));
}

std::string read_to_gpu(const Array& array) {
  const GpuBytes out(std::string(product(array.shape()) * array.dtype().size(), '?'));
  array.select().read(out.view(array.dtype(), array.shape()));
  return out.bytes();
}

// Compares two strings without printing them whole, as `EXPECT_EQ` would.
testing::AssertionResult is_same(const std::string& actual, const std::string& expected) {
  if (actual == expected) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "they differ from byte "
         << std::ranges::mismatch(actual, expected).in1 - actual.begin();
}

// Each side reads what the other wrote. The counts are of the chunks that the GPU must code.
void check_round_trips(const Array& array, std::uint64_t decoded, std::uint64_t encoded) {
  const std::size_t size = product(array.shape()) * array.dtype().size();
  std::string bytes = random_bytes(size / 4) + repeating_bytes(size / 4, 5000);
  bytes += measurement_bytes(size - bytes.size());
  write_on_cpu(array, bytes);
  {
    const Profile profile;
    EXPECT_TRUE(is_same(read_to_gpu(array), bytes));
    EXPECT_EQ(profile.stats().at("gpu_decoded"), decoded);
    EXPECT_EQ(profile.stats().at("gpu_refusals"), 0U);
  }
  std::ranges::reverse(bytes);
  {
    const Profile profile;
    write_from_gpu(array, bytes);
    EXPECT_EQ(profile.stats().at("gpu_encoded"), encoded);
    EXPECT_EQ(profile.stats().at("gpu_refusals"), 0U);
  }
  EXPECT_TRUE(is_same(read_on_cpu(array), bytes));
}

void check_codec(const std::string& compressors, bool decodes, bool encodes) {
  SCOPED_TRACE(compressors);
  const ScopedSettings scope({.gpu_decode = GpuDecode::kAlways});
  // Tiny chunks, and ones of more than the 64 KiB that several formats work in.
  for (const std::int64_t length : {3, 50'001}) {
    ArrayOptions options = {
        .shape = {8 * length}, .dtype = DataType::of<std::int32_t>(), .chunks = Shape{length}};
    if (length > 3) options.shards = Shape{4 * length};
    check_round_trips(make_array(memory_store(), options, compressors), decodes ? 8 : 0,
                      encodes ? 8 : 0);
  }
}

std::string nvcomp_batch(const std::string& algorithm) {
  return R"([{"id": "nvcomp_batch", "algorithm": ")" + algorithm + R"("}])";
}

// Each suite runs in a process of its own, since a fault on a GPU fails all later work there.
TEST(Uploads, OfWhatTheCpuCodes) {
  check_codec("[]", false, false);
  check_codec(R"(["blosc"])", false, false);
  check_codec(R"([{"id": "shuffle", "elementsize": 4}])", false, false);
}

TEST(Lz4, RoundTrips) {
  for (const std::string& codecs : {std::string(kLz4), {kShuffledLz4}, nvcomp_batch("lz4")}) {
    check_codec(codecs, true, true);
  }
}

TEST(Lz4, ADamagedChunkIsNamed) {
  const ScopedSettings scope({.gpu_decode = GpuDecode::kAlways});
  const Array array = make_array(
      memory_store(),
      {.shape = {4000}, .dtype = DataType::of<std::int32_t>(), .chunks = Shape{1000}}, kLz4);
  write_on_cpu(array, measurement_bytes(16'000));
  const std::string whole = array.store()->get("c/2").value();
  array.store()->put("c/2", whole.substr(0, whole.size() / 2));
  const Profile profile;
  try {
    read_to_gpu(array);
    ADD_FAILURE() << "the read succeeded";
  } catch (const CorruptChunkError& error) {
    EXPECT_NE(std::string_view(error.what()).find("c/2"), std::string_view::npos) << error.what();
  }
  EXPECT_EQ(profile.stats().at("gpu_refusals"), 1U);
}

TEST(Zstd, RoundTrips) {
  check_codec(kZstd, true, true);
  check_codec(R"(["zstd"])", true, false);
  check_codec(nvcomp_batch("zstd"), true, true);
}

TEST(Deflate, RoundTrips) {
  check_codec(R"(["gzip", "crc32c"])", true, true);
  check_codec(R"(["zlib"])", true, false);
  check_codec(nvcomp_batch("deflate"), true, false);
}

TEST(Snappy, RoundTrips) { check_codec(nvcomp_batch("snappy"), true, true); }

TEST(Containers, RoundTrip) {
  for (const std::string name : {"ANS", "Bitcomp", "Cascaded", "Gdeflate", "LZ4", "Snappy"}) {
    check_codec("[\"nvcomp_" + name + "\"]", true, true);
  }
}

TEST(Selections, AbsentChunksAreFilledAndEmptyOnesLeftOut) {
  const ScopedSettings scope({.gpu_decode = GpuDecode::kAlways});
  const Array array = make_array(memory_store(),
                                 {.shape = {4000},
                                  .dtype = DataType::of<std::uint8_t>(),
                                  .chunks = Shape{1000},
                                  .fill_value = Json(7)},
                                 kLz4);
  std::string bytes(4000, '\7');
  bytes[2999] = 1;
  write_from_gpu(array, bytes);
  EXPECT_EQ(array.nchunks_initialized(), 1);
  EXPECT_TRUE(is_same(read_to_gpu(array), bytes));
}

// Memory for a shape, with its axes in any order and direction, and perhaps with gaps.
struct Strided {
  Strided(std::mt19937& random, const Shape& shape, std::int64_t item_size)
      : strides(shape.size()), size(item_size) {
    std::vector<std::size_t> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    if (random() % 2 == 0) std::ranges::shuffle(order, random);
    for (const std::size_t axis : order | std::views::reverse) {
      strides[axis] = random() % 4 == 0 ? 2 * size : size;
      size = strides[axis] * shape[axis];
      if (random() % 4 != 0) continue;
      offset += size - strides[axis];
      strides[axis] *= -1;
    }
  }

  Shape strides;
  std::int64_t size;
  std::int64_t offset = 0;
};

// `lists` keeps the indices, which a selection only borrows.
Selection random_selection(std::mt19937& random, const Shape& shape, std::vector<Shape>& lists) {
  const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
  std::vector<Index> indices;
  for (const std::int64_t length : shape) {
    const std::int64_t kind = below(6);
    if (kind == 0) {
      indices.emplace_back(below(length));
    } else if (kind == 1) {
      indices.emplace_back(Indices::of(lists.emplace_back(Shape{below(length), 0, below(length)})));
    } else if (kind == 2) {
      indices.emplace_back(Slice{below(length), {}, below(2) == 0 ? 1 + below(3) : -1 - below(3)});
    } else {
      indices.emplace_back(Slice{});
    }
  }
  return Selection::orthogonal(std::move(indices));
}

// The gaps are compared too, so a store outside the selection shows.
void check_selection(std::mt19937& random, const Array& array, const Array& model) {
  std::vector<Shape> lists;
  const Selection selection = random_selection(random, array.shape(), lists);
  const Shape shape = array.select(selection).shape();
  const DataType dtype = array.dtype();
  const Strided layout(random, shape, static_cast<std::int64_t>(dtype.size()));
  for (const bool writes : {true, false}) {
    std::string on_host = random_bytes(layout.size, random());
    const GpuBytes on_gpu(on_host);
    const View host = {on_host.data() + layout.offset, dtype, shape, layout.strides};
    const View gpu = on_gpu.view(dtype, shape, layout.strides, layout.offset);
    if (writes) {
      model.select(selection).write(as_values(host));
      array.select(selection).write(as_values(gpu));
      EXPECT_TRUE(is_same(read_on_cpu(array), read_on_cpu(model)));
    } else {
      model.select(selection).read(host);
      array.select(selection).read(gpu);
    }
    EXPECT_TRUE(is_same(on_gpu.bytes(), on_host));
  }
}

TEST(Selections, AgreeWithTheHostAtAnyStrides) {
  const ScopedSettings scope({.gpu_decode = GpuDecode::kAlways});
  constexpr std::array kTypes = {"uint8", "int16", "int32", "int64", "complex128"};
  constexpr std::array kCodecs = {kLz4, kShuffledLz4, kZstd, "[]"};
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    ArrayOptions options = {.shape = {9, 14, 70},
                            .dtype = DataType::parse(kTypes.at(seed % kTypes.size())),
                            .chunks = Shape{4, 7, 1 + static_cast<std::int64_t>(random() % 70)},
                            .fortran_order = seed % 7 == 0};
    if (seed % 3 == 0) options.shards = Shape{8, 14, 2 * options.chunks->back()};
    const Array array = make_array(memory_store(), options, kCodecs.at(seed % kCodecs.size()));
    const Array model = make_array(memory_store(), options, "[]");
    for (int round = 0; round < 4; ++round) check_selection(random, array, model);
  }
}

class Large : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  Array make(const char* name, std::int64_t count, std::int64_t length, const char* codecs) const {
    return make_array(
        {std::filesystem::path(folder_), name},
        {.shape = {count * length}, .dtype = DataType::of<std::int32_t>(), .chunks = Shape{length}},
        codecs);
  }

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / "blazarr-XXXXXX";
};

TEST_F(Large, ByDefaultManyChunksAreCodedOnTheGpuAndFewAreNot) {
  const ScopedSettings scope({.gpu_decode = GpuDecode::kChecked});
  check_round_trips(make("lz4", 64, 1 << 16, kShuffledLz4), 64, 64);
  check_round_trips(make("zstd", 64, 1 << 18, kZstd), 64, 64);
  check_round_trips(make("few", 2, 1 << 18, kZstd), 0, 0);
}

// Through cuFile, where the machine has its driver.
TEST_F(Large, ARawChunkOfOver64MiB) { check_round_trips(make("raw", 1, 17 << 20, "[]"), 0, 0); }

}  // namespace
}  // namespace blazarr
