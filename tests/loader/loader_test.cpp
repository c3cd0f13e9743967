// The Python tests hold the order to its promises. These take the threads through the sanitizers.
#include <gtest/gtest.h>

#include <map>
#include <numeric>
#include <set>

#include "blazarr/blazarr.h"
#include "loader/random.h"

namespace blazarr {
namespace {

// Each element holds its own number.
Array numbered_grid() {
  Array array = create_array(
      Location(memory_store()),
      {.shape = {203, 40}, .dtype = DataType::of<std::int64_t>(), .chunks = Shape{7, 16}});
  std::vector<std::int64_t> values(std::size_t{203} * 40);
  std::iota(values.begin(), values.end(), 0);
  array.write(values);
  return array;
}

const std::int64_t* numbers_in(const BatchArray& array) {
  return static_cast<const std::int64_t*>(array.view.data);
}

TEST(Permutation, TakesEachNumberOnce) {
  for (const std::int64_t size : {1, 2, 3, 255, 256, 257, 5000}) {
    std::set<std::int64_t> seen;
    for (std::int64_t i = 0; i < size; ++i) seen.insert(loader::permuted(i, size, size));
    EXPECT_EQ(std::ssize(seen), size);
    EXPECT_EQ(*seen.rbegin(), size - 1);
  }
}

TEST(Permutation, FavoursNoOrder) {
  std::map<std::vector<std::int64_t>, int> counts;
  for (std::uint64_t seed = 0; seed < 4800; ++seed) {
    std::vector<std::int64_t> order(4);
    for (std::int64_t i = 0; i < 4; ++i) order[i] = loader::permuted(i, 4, loader::mix(0, seed));
    ++counts[order];
  }
  EXPECT_EQ(counts.size(), 24);
  for (const auto& [order, count] : counts) EXPECT_NEAR(count, 200, 55);
}

TEST(Loader, GivesEachWindowOnceOverAllRanks) {
  const Array array = numbered_grid();
  std::multiset<std::int64_t> firsts;
  for (std::int64_t rank = 0; rank < 3; ++rank) {
    const Loader loader(array, {.batch_size = 50,
                                .window = {5, 9},
                                .stride = {2, 3},
                                .buffer = 20'000,
                                .rank = rank,
                                .world_size = 3});
    LoaderEpoch epoch = loader.next_epoch();
    while (const std::optional batch = epoch.next()) {
      for (std::int64_t i = 0; i < batch->item.view.shape[0]; ++i) {
        const std::int64_t* const corner = numbers_in(batch->index) + 2 * i;
        const std::int64_t* const window = numbers_in(batch->fields[0].values) + 45 * i;
        ASSERT_EQ(window[0], corner[0] * 40 + corner[1]);
        ASSERT_EQ(window[44], window[0] + 168);
        firsts.insert(window[0]);
      }
    }
  }
  EXPECT_EQ(firsts.size(), 1100);
  EXPECT_EQ(std::set(firsts.begin(), firsts.end()).size(), 1100);
}

TEST(Loader, MayBeLeftAndResumedAtAnyBatch) {
  const Array array = numbered_grid();
  const LoaderOptions options = {.batch_size = 16, .buffer = 10'000};
  const Loader loader(array, options);
  LoaderEpoch epoch = loader.next_epoch();
  for (std::int64_t i = 0; i < loader.size(); ++i) {
    const Loader resumed(array, options);
    resumed.load_state(loader.state());
    EXPECT_EQ(*numbers_in(resumed.next_epoch().next().value().index),
              *numbers_in(epoch.next().value().index));
  }
  EXPECT_FALSE(epoch.next());
  EXPECT_EQ(*loader.state().find("epoch"), Json(1));
}

}  // namespace
}  // namespace blazarr
