#include <gmock/gmock.h>

#include <numeric>

#include "blazarr/blazarr.h"
#include "store/local/local_store.h"
#include "support/spy_file_system.h"
#include "support/stores.h"

namespace blazarr {
namespace {

constexpr std::int64_t kChunks = 100;
// Too large to be fetched together with a neighbour.
constexpr std::int64_t kLength = 20'000;

class ReadAheadOf : public FolderTest, public testing::WithParamInterface<std::optional<Shape>> {
 protected:
  void SetUp() override {
    configure({.threads = 1});
    std::iota(values.begin(), values.end(), 1);
    array.write(values);
  }

  std::ptrdiff_t calls_in_a_read(const std::string& name) {
    system.calls.clear();
    EXPECT_TRUE(array.read<int>() == values);
    return std::ranges::count(system.calls, name);
  }

  SpyFileSystem system;
  std::vector<int> values = std::vector<int>(kChunks * kLength);
  Array array =
      create_array(local_store(folder, false, system), {.shape = {kChunks * kLength},
                                                        .dtype = DataType::of<int>(),
                                                        .chunks = Shape{kLength},
                                                        .shards = GetParam(),
                                                        .compressors = std::vector<Json>()});
};

TEST_P(ReadAheadOf, CachedFilesCostsNoCall) {
  EXPECT_EQ(calls_in_a_read("readahead"), 0);
  EXPECT_LE(calls_in_a_read("open"), kChunks + 20);
}

TEST_P(ReadAheadOf, FilesOnTheDiskAsksOnceForEachChunkButTheFirst) {
  system.fail_every("pread_nowait", EAGAIN);
  EXPECT_EQ(calls_in_a_read("readahead"), kChunks - 1);
}

TEST_P(ReadAheadOf, FilesThatCannotTellIsLeftOut) {
  system.fail_every("pread_nowait", EOPNOTSUPP);
  EXPECT_EQ(calls_in_a_read("readahead"), 0);
}

TEST_P(ReadAheadOf, PartlyCachedFilesReadsTheRest) {
  system.max_transfer = 30'000;
  EXPECT_GE(calls_in_a_read("pread"), 2 * kChunks);
}

INSTANTIATE_TEST_SUITE_P(ChunksAndAShard, ReadAheadOf,
                         testing::Values(std::nullopt, Shape{kChunks * kLength}));

}  // namespace
}  // namespace blazarr
