// How many requests a read makes of a remote store, and how many at once.
#include <gtest/gtest.h>

#include <latch>
#include <numeric>
#include <thread>

#include "base/arithmetic.h"
#include "blazarr/blazarr.h"
#include "runtime/parallel.h"
#include "support/scoped_settings.h"
#include "support/server_store.h"

namespace blazarr {
namespace {

using Values = std::vector<std::int32_t>;

class RemoteRead : public testing::Test {
 protected:
  // Creates an array that holds 1, 2, 3 and so on.
  Array counting(std::int64_t length, std::int64_t chunk, std::optional<Shape> shards = {},
                 std::vector<Json> compressors = {"zstd"}) {
    const Array array = create_array(Location(store_), {.shape = {length},
                                                        .dtype = DataType::of<std::int32_t>(),
                                                        .chunks = Shape{chunk},
                                                        .shards = std::move(shards),
                                                        .compressors = std::move(compressors)});
    array.write(count_from(1, length));
    store_->take_request_count();
    return array;
  }

  static Values count_from(std::int32_t first, std::int64_t length) {
    Values values(length);
    std::iota(values.begin(), values.end(), first);
    return values;
  }

  ServerStore& store() { return *store_; }

 private:
  std::shared_ptr<ServerStore> store_ = std::make_shared<ServerStore>();
};

TEST_F(RemoteRead, AnInnerChunkTakesTwoRequestsAndTheNextOne) {
  const Array array = counting(64, 4, Shape{32});
  EXPECT_EQ(array.read<std::int32_t>({5}), Values{6});
  EXPECT_EQ(store().take_request_count(), 2);
  EXPECT_EQ(array.read<std::int32_t>({Slice{8, 24}}), count_from(9, 16));
  EXPECT_EQ(store().take_request_count(), 1);
}

TEST_F(RemoteRead, AWholeShardIsOneRequestAlsoAtTheEdge) {
  const Array array = counting(70, 4, Shape{32});
  EXPECT_EQ(array.read<std::int32_t>(), count_from(1, 70));
  EXPECT_EQ(store().take_request_count(), 3);
}

TEST_F(RemoteRead, ACachedReadMakesNoRequest) {
  const Array array = counting(64, 4, Shape{32}).with_cache(Cache(kMiB));
  EXPECT_EQ(array.read<std::int32_t>({Slice{0, 8}}), count_from(1, 8));
  EXPECT_EQ(array.read<std::int32_t>(), count_from(1, 64));
  store().take_request_count();
  EXPECT_EQ(array.read<std::int32_t>(), count_from(1, 64));
  EXPECT_EQ(store().take_request_count(), 0);
}

TEST_F(RemoteRead, ACachedIndexHidesNoLaterWrite) {
  const Array array = counting(32, 4, Shape{32});
  const Array other = open_array(Location(array.store()));
  for (const std::int64_t first : {0, 4}) {
    array.write(Values{0}, {Slice{4, 8}});
    EXPECT_EQ(other.read<std::int32_t>({Slice{0, 8}}), (Values{1, 2, 3, 4, 0, 0, 0, 0}));
    array.write(count_from(5, 4), {Slice{4, 8}});
    Values values(8 - first);
    const Region region = other.select({Slice{first, 8}});
    region.read({.data = values.data(), .dtype = region.dtype(), .shape = region.shape()},
                {.missing = Missing::kRaise});
    EXPECT_EQ(values, count_from(static_cast<std::int32_t>(first) + 1, 8 - first));
  }
}

// The read would never end with fewer requests at once.
TEST_F(RemoteRead, OneThreadStillReachesTheStoresConcurrency) {
  const ScopedSettings scope({.threads = 1});
  const Array array = counting(ServerStore::kConcurrency, 1);
  std::latch all_in_flight(ServerStore::kConcurrency);
  store().on_request([&] { all_in_flight.arrive_and_wait(); });
  EXPECT_EQ(array.read<std::int32_t>(), count_from(1, ServerStore::kConcurrency));
}

TEST_F(RemoteRead, TransfersStayWithinTheBudget) {
  constexpr std::int64_t kChunk = 256 * kKiB;
  const Array array = counting(16 * kChunk, kChunk, {}, {});
  const ScopedSettings scope({.memory = 3 * kMiB});
  std::atomic<int> in_flight = 0;
  std::atomic<bool> exceeded = false;
  store().on_request([&] {
    if (++in_flight > 3) exceeded = true;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    --in_flight;
  });
  EXPECT_EQ(array.read<std::int32_t>(), count_from(1, 16 * kChunk));
  EXPECT_FALSE(exceeded);
}

TEST_F(RemoteRead, AHugeUncompressedChunkIsFetchedInParts) {
  constexpr std::int64_t kLongAxis = 5 * kMiB;
  const Array array = counting(kLongAxis, kLongAxis, {}, {});
  EXPECT_EQ(array.read<std::int32_t>({Slice{100, 110}}), count_from(101, 10));
  EXPECT_EQ(store().take_ranged_bytes(), 40);
  EXPECT_EQ(array.read<std::int32_t>(), count_from(1, kLongAxis));
}

TEST_F(RemoteRead, AFailedRequestEndsTheOthers) {
  const Array array = counting(100, 1);
  std::atomic<int> requests = 0;
  store().on_request([&] {
    if (++requests == 4) throw StoreError(EIO, "no answer");
    while (true) {
      checkpoint();
      std::this_thread::yield();
    }
  });
  EXPECT_THROW(array.read<std::int32_t>(), StoreError);
}

}  // namespace
}  // namespace blazarr
