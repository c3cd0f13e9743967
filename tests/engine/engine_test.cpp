// The read and write paths against a plain vector. The Python tests hold them to NumPy's rules;
// these take the same kernels through the sanitizers.
#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <thread>

#include "base/arithmetic.h"
#include "blazarr/blazarr.h"
#include "support/scoped_settings.h"
#include "support/server_store.h"

namespace blazarr {
namespace {

using Values = std::vector<std::int32_t>;
using List = std::vector<std::int64_t>;

class RandomArray {
 public:
  RandomArray(unsigned seed, std::shared_ptr<Store> store)
      : random_(seed), array_(create(std::move(store))), model_(product(array_.shape())) {}

  // Writes and reads one selection. `places` are its elements' positions in the model.
  void check(const Selection& selection, const List& places) {
    Values values(places.size());
    for (std::size_t i = 0; i < places.size(); ++i) {
      model_[places[i]] = values[i] = static_cast<std::int32_t>(below(4));
    }
    array_.write(values, selection);
    for (std::size_t i = 0; i < places.size(); ++i) values[i] = model_[places[i]];
    ASSERT_EQ(array_.read<std::int32_t>(selection), values);
    ASSERT_EQ(array_.read<std::int32_t>(), model_);
    ASSERT_EQ(array_.read<std::int32_t>(selection), values);
  }

  void check_slices_and_lists() {
    std::vector<Index> indices;
    std::vector<List> lists;
    List places = {0};
    for (const std::int64_t length : array_.shape()) {
      List& list = lists.emplace_back();
      if (below(3) == 0) {
        list = random_list(below(6), length);
        indices.emplace_back(Indices::of(list));
      } else {
        const Slice slice = {.start = below(length),
                             .step = (1 + below(3)) * (below(3) == 0 ? -1 : 1)};
        for (auto i = slice.start.value_or(0); i >= 0 && i < length; i += slice.step)
          list.push_back(i);
        indices.emplace_back(slice);
      }
      for (const std::int64_t outer : std::exchange(places, {})) {
        for (const std::int64_t i : list) places.push_back(outer * length + i);
      }
    }
    check(Selection::orthogonal(indices), places);
  }

  void check_points() {
    List places(below(2) == 0 ? below(20) : 9000);
    std::vector<Index> indices;
    std::vector<List> lists;
    for (const std::int64_t length : array_.shape()) {
      const List& list = lists.emplace_back(random_list(std::ssize(places), length));
      for (std::size_t i = 0; i < places.size(); ++i) places[i] = places[i] * length + list[i];
      indices.emplace_back(Indices::of(list));
    }
    check(Selection(indices), places);
  }

  void check_mask() {
    std::vector<std::uint8_t> flags(model_.size());
    List places;
    for (std::int64_t i = 0; i < std::ssize(flags); ++i) {
      flags[i] = static_cast<std::uint8_t>(below(3) * 64);
      if (flags[i] != 0) places.push_back(i);
    }
    check({Mask{.data = flags.data(), .shape = array_.shape()}}, places);
  }

 private:
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }

  List random_list(std::int64_t count, std::int64_t limit) {
    List list(count);
    for (std::int64_t& index : list) index = below(limit);
    return list;
  }

  Array create(std::shared_ptr<Store> store) {
    const std::vector<std::vector<Json>> compressors = {{}, {"zstd"}, {"blosc", "crc32c"}};
    Shape shape = random_list(1 + below(3), 12);
    Shape chunks;
    Shape shards;
    for (std::int64_t& length : shape) {
      chunks.push_back(1 + below(++length + 1));
      shards.push_back(chunks.back() * (1 + below(3)));
    }
    const Array array = create_array(
        std::move(store), {.shape = shape,
                           .dtype = DataType::of<std::int32_t>(),
                           .chunks = chunks,
                           .shards = below(2) == 0 ? std::optional(shards) : std::nullopt,
                           .compressors = compressors[below(3)],
                           .fortran_order = below(2) == 0,
                           .index_first = below(2) == 0});
    return below(2) == 0 ? array : array.with_cache(Cache(below(2) == 0 ? 500 : kMiB));
  }

  std::mt19937 random_;
  Array array_;
  Values model_;
};

TEST(Engine, SelectionsAgreeWithAVector) {
  const ScopedSettings scope({.threads = 4});
  for (unsigned seed = 0; seed < 90; ++seed) {
    SCOPED_TRACE(seed);
    RandomArray array(seed, seed < 60 ? memory_store() : std::make_shared<ServerStore>());
    for (int round = 0; round < 4; ++round) array.check_slices_and_lists();
    array.check_points();
    array.check_mask();
  }
}

TEST(Engine, TypedCallsConvertOnlyTheByteOrder) {
  const Array array = create_array(
      memory_store(), {.shape = {3}, .dtype = DataType::parse(">i4"), .zarr_format = 2});
  array.write(Values{1, 2, 3});
  EXPECT_EQ(array.read<std::int32_t>({Slice{.step = -1}}), (Values{3, 2, 1}));
  EXPECT_THROW(array.read<float>(), ArgumentError);
  EXPECT_THROW(array.write(Values{1, 2}), ArgumentError);
}

TEST(Engine, StringsOutliveTheirChunks) {
  const Array stored = create_array(
      memory_store(), {.shape = {5}, .dtype = DataType::parse("string"), .chunks = Shape{2}});
  const std::vector<std::string> expected = {"", "one", std::string(100, 'x'), "", ""};
  stored.write(std::span(expected).subspan(1, 2), {Slice{1, 3}});
  for (const Array& array : {stored, stored.with_cache(Cache(kMiB))}) {
    EXPECT_EQ(array.read<std::string>(), expected);
    EXPECT_EQ(array.read<std::string>(), expected);
  }
}

// Each thread counts up in its own elements, and must always read back what it last wrote.
TEST(Engine, WritersAndCachedReadersShareShardsUnderAProfile) {
  const ScopedSettings scope({.threads = 4});
  const Profile profile;
  constexpr std::int64_t kRounds = 40;
  const Array array = create_array(memory_store(), {.shape = {4, 16384},
                                                    .dtype = DataType::of<std::int32_t>(),
                                                    .chunks = Shape{4, 2048},
                                                    .shards = Shape{4, 8192}})
                          .with_cache(Cache(160 * kKiB));
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (std::int64_t row = 0; row < 4; ++row) {
    threads.emplace_back([&, row] {
      const List columns = {5000, 0, 16383};
      for (std::int32_t count = 1; count <= kRounds; ++count) {
        array.write(Values{count}, {row, Indices::of(columns)});
        EXPECT_EQ(array.read<std::int32_t>({row, Indices::of(columns)}), Values(3, count));
        array.select({row, Slice{0, 6000}}).prefetch().get();
        EXPECT_EQ(array.read<std::int32_t>({row}).back(), count);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(profile.stats().at("writes"), 4 * kRounds);
}

TEST(Engine, InterpolationOfAPlaneIsExactWithAndWithoutACache) {
  const ScopedSettings scope({.threads = 4, .memory = 100 * kKiB});
  const Array stored = create_array(
      memory_store(),
      {.shape = {9, 10}, .dtype = DataType::of<std::int32_t>(), .chunks = Shape{2, 3}});
  Values plane(90);
  std::iota(plane.begin(), plane.end(), 0);
  stored.write(plane);
  std::mt19937 random(1);
  std::vector<double> rows;
  std::vector<double> columns;
  std::vector<double> expected;
  for (int i = 0; i < 5000; ++i) {
    rows.push_back(static_cast<double>(random() % 33) / 4);
    columns.push_back(static_cast<double>(random() % 37) / 4);
    expected.push_back(10 * rows.back() + columns.back());
  }
  const Array cached = stored.with_cache(Cache(kMiB));
  const std::vector<std::span<const double>> coordinates = {rows, columns};
  for (const Array& array : {stored, cached, cached}) {
    std::vector<double> values(expected.size());
    array.interpolate(coordinates, std::span(values));
    EXPECT_EQ(values, expected);
  }
}

// The store has no concurrency, so chunks are read on demand.
TEST(Engine, AReadStartsAgainWhenItsVersionIsGone) {
  for (const bool sharded : {false, true}) {
    const auto store = std::make_shared<ServerStore>(0);
    const Array array =
        create_array(Location(store), {.shape = {4},
                                       .dtype = DataType::of<std::int32_t>(),
                                       .chunks = Shape{sharded ? 2 : 4},
                                       .shards = sharded ? std::optional(Shape{4}) : std::nullopt});
    array.write(Values{1, 1, 1, 1});
    // The first request opens the object, and the second reads its chunks.
    std::atomic<int> requests = 0;
    store->on_request([&] {
      if (++requests == 2) array.write(Values{0, 0, 123456, 7});
    });
    EXPECT_EQ(array.read<std::int32_t>(), (Values{0, 0, 123456, 7}));
  }
}

}  // namespace
}  // namespace blazarr
