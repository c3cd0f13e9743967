#include "stream/merge_rules.h"

#include "base/arithmetic.h"
#include "stream/stream_support.h"

namespace blazarr {
namespace {

using ::testing::ElementsAre;
using Time = Band::Clock::time_point;

// A shard of one lane, in which each row is a chunk of 1 MiB.
class BandOfAShard : public testing::Test {
 protected:
  static constexpr std::int64_t kRows = 32;
  static constexpr std::int64_t kWidth = kMiB / sizeof(int);
  static constexpr BandHistory kFresh = {.lanes = 1, .capacity = kRows};

  // Returns how many rows each merge took.
  std::vector<std::size_t> push(Band& band, std::int64_t rows) {
    std::vector<std::size_t> merges;
    for (std::int64_t row = 0; row < rows; ++row) {
      band.expect(row + 1 == kRows, 1);
      band.stop_expecting(false);
      band.add({.batch = std::make_unique<RowBatch>(destination.layout(), WriteOptions(), 0,
                                                    RowRange{row, row + 1}, BufferPool::Buffer(),
                                                    device::Block())});
      if (band.is_due()) merges.push_back(band.take().size());
    }
    return merges;
  }

  std::vector<std::size_t> fill(const Band::GracePeriod& grace) {
    Band band(destination, kFresh, grace);
    return push(band, kRows);
  }

  Array array = create_chains(memory_store(), {1, kRows, kWidth},
                              {.chunks = {1, 1, kWidth}, .shards = Shape{1, kRows, kWidth}});
  Destination destination = Destination("x", array, 1, {}, std::nullopt);
};

TEST_F(BandOfAShard, IsWrittenOnceIfItFillsWithinItsGracePeriod) {
  EXPECT_THAT(fill({.bytes = kRows * kMiB, .until = Time::max()}), ElementsAre(kRows));
}

TEST_F(BandOfAShard, IsWrittenWhenItDoublesOnceTheTimeOrTheBytesRunOut) {
  EXPECT_THAT(fill({.bytes = kRows * kMiB, .until = Time::min()}), ElementsAre(1, 1, 2, 4, 8, 16));
  EXPECT_THAT(fill({.bytes = 4 * kMiB, .until = Time::max()}), ElementsAre(5, 5, 10, 12));
}

TEST_F(BandOfAShard, IsWorthMergingAfterItsGracePeriodHoweverFullItHasBecome) {
  const Time until = Band::Clock::now() + std::chrono::hours(1);
  for (std::int64_t rows = 1; rows < kRows; ++rows) {
    Band band(destination, kFresh, {.bytes = kRows * kMiB, .until = until});
    EXPECT_THAT(push(band, rows), ElementsAre());
    EXPECT_FALSE(band.is_worth_merging(until - std::chrono::seconds(1))) << rows;
    EXPECT_TRUE(band.is_worth_merging(until)) << rows;
  }
}

TEST_F(BandOfAShard, IsLeftToItsLastMergeIfNearlyFullAndMuchIsStored) {
  Band band(destination, {.lanes = 1, .capacity = kRows, .stored_rows = 13}, {});
  EXPECT_THAT(push(band, 18), ElementsAre());
  EXPECT_FALSE(band.is_worth_merging(Band::Clock::now()));
}

}  // namespace
}  // namespace blazarr
