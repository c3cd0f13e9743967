#include <atomic>
#include <thread>

#include "stream/stream_support.h"
#include "support/stores.h"

namespace blazarr {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

TEST(Stream, ConvertsAndGathersRows) {
  const Array array = create_chains(memory_store(), {2, 3, 2}, {.chunks = {1, 2, 2}});
  StreamWriter writer({{"x", array}});
  writer.push("x", std::vector{1.9, -2.9}, {{"chain", 0}});
  writer.push("x", std::array<std::uint8_t, 2>{3, 4}, {{"draw", 0}, {"chain", -1}});
  const std::array<std::int16_t, 4> columns = {5, 7, 6, 8};
  writer.push("x",
              ConstView{.data = columns.data(),
                        .dtype = DataType::of<std::int16_t>(),
                        .shape = {2, 2},
                        .strides = {2, 4}},
              {{"chain", Slice{}}});
  EXPECT_THROW(writer.push("x", 1, {{"chain", 0}}), ArgumentError);
  EXPECT_THROW(writer.push("x", row_of(0, 0, 2), {{"chain", 2}}), IndexError);
  EXPECT_THROW(writer.push("x", row_of(0, 0, 2), {{"chain", 0}, {"chain", 1}}), ArgumentError);
  writer.close();
  EXPECT_THAT(array.read<int>(), ElementsAre(1, -2, 5, 6, 0, 0, 3, 4, 7, 8, 0, 0));
  EXPECT_EQ(writer.committed("x", {{"chain", 1}}), 2);
  EXPECT_THAT(committed_rows(array).shape, ElementsAre(2));
}

TEST(Stream, AGroupsWriterClosesWhenItIsDropped) {
  const Group group = create_group(memory_store());
  const Array loss = group.create_array("stats/loss", {.shape = {0}, .chunks = Shape{8}});
  {
    StreamWriter writer(group, {.grow = true});
    for (const int value : {3, 2, 1}) writer.push("stats/loss", value);
  }
  EXPECT_THAT(committed_rows(loss).rows, ElementsAre(3));
  EXPECT_THAT(loss.read<double>(), ElementsAre(3, 2, 1));
}

using LocalStream = FolderTest;

TEST_F(LocalStream, AnInterruptedCallLosesNothing) {
  struct Stop {};
  const Array array = create_chains(folder, {1, 4, 2}, {.chunks = {1, 2, 2}});
  StreamWriter writer({{"x", array}}, {.threads = 0});
  writer.push("x", row_of(0, 0, 2), {{"chain", 0}});
  {
    const std::unique_ptr<Transaction> rival = array.store()->begin("c/0/0/0");
    rival->current();
    const Interruptible interruptible([] { throw Stop(); });
    EXPECT_THROW(writer.push("x", row_of(0, 1, 2), {{"chain", 0}}), Stop);
  }
  writer.close();
  EXPECT_THAT(committed_rows(array).rows, ElementsAre(2));
  EXPECT_TRUE(holds(array, {2}));
}

// The chunking, whether the store is local, and the writer's threads.
class ConcurrentStream : public FolderTest,
                         public testing::WithParamInterface<std::tuple<Chunking, bool, int>> {
 protected:
  static constexpr std::int64_t kChains = 4;
  static constexpr std::int64_t kManyDraws = 150;
  static constexpr std::int64_t kWideRow = 5;

  Array create(std::int64_t draws) const {
    return create_chains(std::get<1>(GetParam()) ? local_store(folder) : memory_store(),
                         {kChains, draws, kWideRow}, std::get<0>(GetParam()));
  }

  // So little memory that pushes wait, and rows are spooled.
  static StreamOptions options(bool grow) {
    return {.threads = std::get<2>(GetParam()), .memory = 2000, .grow = grow};
  }

  static void feed(StreamWriter& writer, std::int64_t chain) {
    for (std::int64_t draw = 0; draw < kManyDraws; ++draw) {
      writer.push("x", row_of(chain, draw, kWideRow), {{"chain", chain}, {"draw", draw}});
      if (draw % 47 != 10 * chain) continue;
      writer.flush();
      writer.wait();
      EXPECT_EQ(writer.committed("x", {{"chain", chain}}), draw + 1);
    }
  }

  // Runs a thread for each chain, and follows them as a reader would.
  static void run_chains(const Array& array, const std::function<void(std::int64_t)>& run) {
    const Array follower = open_array(array.store());
    std::atomic<int> running = kChains;
    std::vector<std::jthread> threads;
    threads.reserve(kChains);
    for (std::int64_t chain = 0; chain < kChains; ++chain) {
      threads.emplace_back([&, chain] {
        EXPECT_NO_THROW(run(chain));
        --running;
      });
    }
    while (running > 0) {
      EXPECT_TRUE(holds(follower, committed_rows(follower).rows));
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }

  static void expect_complete(const Array& array) {
    const LaneCounts counts = committed_rows(array);
    EXPECT_THAT(counts.rows, Each(kManyDraws));
    EXPECT_THAT(array.shape(), ElementsAre(kChains, kManyDraws, kWideRow));
    EXPECT_TRUE(holds(array, counts.rows));
  }
};

TEST_P(ConcurrentStream, ThreadsShareAWriter) {
  const Array array = create(kManyDraws);
  StreamWriter writer({{"x", array}}, options(false));
  run_chains(array, [&](std::int64_t chain) { feed(writer, chain); });
  writer.close();
  expect_complete(array);
}

TEST_P(ConcurrentStream, WritersGrowOneArray) {
  const Array array = create(0);
  run_chains(array, [&](std::int64_t chain) {
    StreamWriter writer({{"x", open_array(array.store(), {.writable = true})}}, options(true));
    feed(writer, chain);
    writer.close();
  });
  expect_complete(array);
}

INSTANTIATE_TEST_SUITE_P(, ConcurrentStream,
                         testing::Combine(testing::Values(Chunking{{1, 16, 5}},
                                                          Chunking{{4, 200, 5}},
                                                          Chunking{{1, 8, 5}, Shape{4, 200, 5}},
                                                          Chunking{{3, 20, 2}, Shape{3, 60, 4}}),
                                          testing::Bool(), testing::Values(0, 3)));

// Large enough for chunks to be encoded into the spool, and merged whenever they double the shard.
TEST_F(LocalStream, ThreadsFillALargeShard) {
  constexpr std::int64_t kManyDraws = 96;
  constexpr std::int64_t kWideRow = 8000;
  const Array array = create_chains(folder, {2, kManyDraws, kWideRow},
                                    {.chunks = {1, 2, 3000}, .shards = Shape{2, kManyDraws, 9000}});
  StreamWriter writer({{"x", array}}, {.threads = 3, .memory = 1'000'000});
  const auto feed = [&](std::int64_t chain) {
    for (std::int64_t draw = 0; draw < kManyDraws; ++draw) {
      writer.push("x", row_of(chain, draw, kWideRow), {{"chain", chain}});
    }
  };
  std::jthread other(feed, 0);
  feed(1);
  other.join();
  writer.close();
  EXPECT_THAT(committed_rows(array).rows, Each(kManyDraws));
  EXPECT_TRUE(holds(array, {kManyDraws, kManyDraws}));
}

TEST(SharedObject, ThreadsLoseNoneOfTenThousandWrites) {
  constexpr std::int64_t kThreads = 4;
  constexpr std::int64_t kEach = 2500;
  for (const Chunking& chunking :
       {Chunking{{kThreads, kEach, 1}}, Chunking{{2, 250, 1}, Shape{kThreads, kEach, 1}}}) {
    const Array array = create_chains(memory_store(), {kThreads, kEach, 1}, chunking);
    {
      std::vector<std::jthread> threads;
      threads.reserve(kThreads);
      for (std::int64_t chain = 0; chain < kThreads; ++chain) {
        threads.emplace_back([&, chain] {
          for (std::int64_t i = 0; i < kEach; ++i) array.write(row_of(chain, i, 1), {chain, i});
        });
      }
    }
    EXPECT_TRUE(holds(array, std::vector(kThreads, kEach)));
  }
}

}  // namespace
}  // namespace blazarr
