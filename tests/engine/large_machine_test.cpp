// What a read does on many cores, and on a file system whose calls wait.
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <thread>

#include "base/arithmetic.h"
#include "blazarr/blazarr.h"
#include "os/limits.h"
#include "os/paths.h"
#include "os/process.h"
#include "runtime/settings.h"
#include "store/local/local_store.h"
#include "support/scoped_settings.h"

namespace blazarr {
namespace {

// Notes the most threads that were between `enter` and `leave` at once.
class Overlap {
 public:
  void enter() {
    const int now = ++inside_;
    for (int most = most_; now > most && !most_.compare_exchange_weak(most, now);) {
    }
  }
  void leave() { --inside_; }
  int most() const { return most_; }

 private:
  std::atomic<int> inside_ = 0;
  std::atomic<int> most_ = 0;
};

TEST(DefaultMemory, FollowsTheMachineAndLeavesRoomForManyProcesses) {
  EXPECT_EQ(setting::default_memory(2, 16 * kGiB), 256 * kMiB);
  EXPECT_EQ(setting::default_memory(64, kGiB), 64 * kMiB);
  EXPECT_EQ(setting::default_memory(16, 512 * kGiB), kGiB);
  for (const std::uint64_t machine : {32 * kGiB, 64 * kGiB, 256 * kGiB, 2048 * kGiB}) {
    EXPECT_LE(64 * setting::default_memory(192, machine), machine * 2 / 3);
  }
}

// Stands for a compressor. Decoding waits until `wanted` threads do it, and then stops the read.
class GatheringCodec final : public Codec {
 public:
  GatheringCodec(const CodecContext& context, Overlap& overlap, int wanted)
      : size_(context.decoded.max_size), overlap_(overlap), wanted_(wanted) {}

  ChunkFormat encoded_format() const override { return ChunkFormat::at_most(size_ + size_ / 100); }
  Json configuration() const override { return Json::object({}); }
  ByteSpan encode(ByteSpan decoded, CodecOutput& /*out*/) const override { return decoded; }

  ByteSpan decode(CodecInput& /*encoded*/, CodecOutput& /*out*/) const override {
    overlap_.enter();
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (overlap_.most() < wanted_ && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    overlap_.leave();
    throw CancelledError("enough");
  }

 private:
  std::uint64_t size_;
  Overlap& overlap_;
  int wanted_;
};

TEST(LargeNode, DecodesAChunkOf16MiBOnEachOf64Threads) {
  const ScopedSettings scope({.threads = 64, .memory = setting::default_memory(64, 256 * kGiB)});
  static Overlap overlap;
  register_codec("test.gathering",
                 {.kind = CodecKind::kBytesToBytes, .make = [](const CodecContext& context) {
                    return std::make_unique<GatheringCodec>(context, overlap, 64);
                  }});
  const std::shared_ptr store = memory_store();
  const Array array = create_array(store, {.shape = {64, 16 * kMiB},
                                           .dtype = DataType::of<std::uint8_t>(),
                                           .chunks = Shape{1, 16 * kMiB},
                                           .compressors = std::vector<Json>{"test.gathering"}});
  for (int i = 0; i < 64; ++i) store->put("c/" + std::to_string(i) + "/0", "-");
  EXPECT_THROW(array.read<std::uint8_t>({Slice{}, 0}), CancelledError);
  EXPECT_EQ(overlap.most(), 64);
}

TEST(LargeNode, ACacheInPartitionsKeepsAndForgetsEveryChunk) {
  const ScopedSettings scope({.threads = 16});
  std::vector<int> values(4000);
  std::iota(values.begin(), values.end(), 1);
  const Cache cache(4 * kGiB);
  const Array array =
      create_array(memory_store(),
                   {.shape = {4000}, .dtype = DataType::of<int>(), .chunks = Shape{16}})
          .with_cache(cache);
  for (int round = 0; round < 2; ++round) {
    std::ranges::reverse(values);
    array.write(values);
    EXPECT_EQ(array.read<int>(), values);
    const Profile profile;
    EXPECT_EQ(array.read<int>(), values);
    EXPECT_EQ(profile.stats().at("cache_hits"), 250);
  }
}

class SlowOpens final : public FileSystem {
 public:
  Result open(int folder, const char* path, int flags, mode_t mode) override {
    overlap.enter();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    overlap.leave();
    return FileSystem::open(folder, path, flags, mode);
  }

  Overlap overlap;
};

// Exits with the most opens that one read had in flight.
[[noreturn]] void read_slowly(const Settings& settings) {
  configure(settings);
  const std::string folder = temporary_folder() + "/blazarr-" + random_token();
  const std::vector<int> values(settings.threads ? 50 : 1000, 7);
  const Shape shape = {std::ssize(values)};
  create_array(folder, {.shape = shape, .dtype = DataType::of<int>(), .chunks = Shape{1}})
      .write(values);
  SlowOpens system;
  const bool is_right = open_array(local_store(folder, true, system)).read<int>() == values;
  remove_tree(folder);
  _exit(is_right ? std::min(system.overlap.most(), 32) : 0);
}

// Each read has a new process, since no setting undoes an earlier test's limit on the threads.
TEST(SlowFileSystemDeathTest, GetsMoreRequestsThanCoresUnlessThreadsAreLimited) {
  // QEMU cannot start this program again, so there the child is only forked.
  if (std::getenv("QEMU_LD_PREFIX") == nullptr) GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(read_slowly({}), testing::ExitedWithCode(32), "");
  EXPECT_EXIT(read_slowly({.threads = 1}), testing::ExitedWithCode(1), "");
}

}  // namespace
}  // namespace blazarr
