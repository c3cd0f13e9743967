#include <gmock/gmock.h>

#include <numeric>

#include "blazarr/blazarr.h"
#include "support/hooked_store.h"
#include "support/scoped_settings.h"
#include "tools/copy/block_shape.h"

namespace blazarr {
namespace {

std::vector<std::int32_t> counting(std::size_t size) {
  std::vector<std::int32_t> values(size);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

std::shared_ptr<Store> stored_maps(std::int64_t side) {
  const std::shared_ptr<Store> store = memory_store();
  for (const std::string_view path : {"a", "inner/b"}) {
    create_array(
        {store, path},
        {.shape = {side, side}, .dtype = DataType::of<std::int32_t>(), .chunks = Shape{1, side}})
        .write(counting(side * side));
  }
  return store;
}

bool opens(const Location& location) {
  try {
    open(location);
    return true;
  } catch (const Error&) {
    return false;
  }
}

void expect_whole(const std::shared_ptr<Store>& store, std::int64_t side) {
  EXPECT_EQ(open_array({store, "a"}).read<std::int32_t>(), counting(side * side));
  EXPECT_EQ(open_array({store, "inner/b"}).read<std::int32_t>(), counting(side * side));
  const VerifyReport report = verify(store, {.require_all = true});
  EXPECT_TRUE(report.ok);
  EXPECT_TRUE(report.stray.empty());
}

TEST(Copy, IsWholeOrRefusedAfterAKillAtEveryChangeAndResumes) {
  constexpr std::int64_t kSide = 8;
  const std::shared_ptr<Store> source = stored_maps(kSide);
  for (const int zarr_format : {2, 3}) {
    CopyOptions options = {
        .chunks = Edges{{-1, 1}}, .zarr_format = zarr_format, .resume = true, .memory = 128};
    if (zarr_format == 3) options.shards = Edges{{-1, -1}};
    int changes = 0;
    for (bool killed = true; killed; ++changes) {
      SCOPED_TRACE(changes);
      const std::shared_ptr<Store> target = memory_store();
      try {
        blazarr::copy(source, {dying_store(target, changes)}, options);
        killed = false;
      } catch (const StoreError&) {
        ASSERT_FALSE(opens(target));
        if (opens({target, "a"})) {
          EXPECT_EQ(open_array({target, "a"}).read<std::int32_t>(), counting(kSide * kSide));
        }
        blazarr::copy(source, target, options);
      }
      expect_whole(target, kSide);
    }
    EXPECT_GT(changes, 40);
  }
}

TEST(Copy, ManyThreadsFillOneShard) {
  constexpr std::int64_t kSide = 1024;
  const ScopedSettings settings({.threads = 8});
  const std::shared_ptr<Store> source = stored_maps(kSide);
  for (const Shape& chunks : {Shape{1, -1}, Shape{-1, 4}}) {
    const std::shared_ptr<Store> target = memory_store();
    blazarr::copy(source, target,
                  {.chunks = Edges{chunks}, .shards = Edges{{-1, -1}}, .memory = 2 << 20});
    expect_whole(target, kSide);
  }
}

TEST(Blocks, AreTheSmallestThatDecodeEachChunkOnce) {
  const auto edges = [](Shape unit, Shape other) {
    return choose_block({{1000, 1000}, std::move(unit), std::move(other), 100'000}).edges;
  };
  EXPECT_EQ(edges({10, 10}, {10, 10}), (Shape{10, 10}));
  EXPECT_EQ(edges({10, 10}, {20, 5}), (Shape{20, 10}));
  EXPECT_EQ(edges({10, 10}, {15, 10}), (Shape{30, 10}));
  EXPECT_EQ(edges({1000, 1}, {1, 1000}), (Shape{1000, 100}));
}

}  // namespace
}  // namespace blazarr
