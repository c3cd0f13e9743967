// The device path of the C++ API under contention. It runs on the host double, and so under the
// sanitizers, and in the bundle on a GPU.
#include <gtest/gtest.h>

#include <atomic>
#include <cstring>
#include <numeric>
#include <thread>

#include "blazarr/blazarr.h"
#include "gpu/gpu_bytes.h"
#include "support/scoped_settings.h"

namespace blazarr {
namespace {

constexpr std::int64_t kRows = 60;
constexpr std::int64_t kColumns = 250;

using Values = std::vector<std::int32_t>;

Values counting(std::int32_t first) {
  Values values(kRows * kColumns);
  std::iota(values.begin(), values.end(), first);
  return values;
}

class OnGpu {
 public:
  explicit OnGpu(const Values& values = counting(-1))
      : memory_({reinterpret_cast<const char*>(values.data()), kBytes}) {}

  View out() const { return memory_.view(DataType::of<std::int32_t>(), {kRows, kColumns}); }
  ConstView in() const { return as_values(out()); }

  Values values() const {
    Values values(kRows * kColumns);
    std::memcpy(values.data(), memory_.bytes().data(), kBytes);
    return values;
  }

 private:
  static constexpr std::size_t kBytes = kRows * kColumns * sizeof(std::int32_t);

  GpuBytes memory_;
};

// On request, it serves an old version of a shard for a few reads, or makes commits conflict.
class ConflictingStore final : public Store {
 public:
  explicit ConflictingStore(bool is_remote = false) : is_remote_(is_remote) {}

  int concurrency() const override { return is_remote_ ? 8 : 0; }
  std::string name() const override { return "conflicting"; }
  bool read_only() const override { return false; }
  FolderListing list_folder(std::string_view folder) override {
    return store_->list_folder(folder);
  }

  std::shared_ptr<const Snapshot> open(std::string_view key) override {
    if (key != kShard || !old_) return store_->open(key);
    return std::make_shared<ExpiringSnapshot>(std::exchange(old_, nullptr));
  }

  std::unique_ptr<Transaction> begin(std::string_view key) override {
    std::unique_ptr transaction = store_->begin(key);
    if (key == kShard && conflicts-- > 0) {
      transaction->current();
      store_->put(key, store_->get(key).value());
    }
    return transaction;
  }

  std::shared_ptr<const Snapshot> shard() const { return store_->open(kShard); }
  void serve_once(std::shared_ptr<const Snapshot> old) { old_ = std::move(old); }

  std::atomic<int> conflicts = 0;

 private:
  static constexpr std::string_view kShard = "c/0/0";

  class ExpiringSnapshot final : public Snapshot {
   public:
    explicit ExpiringSnapshot(std::shared_ptr<const Snapshot> value) : value_(std::move(value)) {}

    std::uint64_t size() const override { return value_->size(); }
    bool read(std::span<const ReadRequest> requests) const override {
      return reads_left_-- > 0 && value_->read(requests);
    }

   private:
    std::shared_ptr<const Snapshot> value_;
    mutable std::atomic<int> reads_left_ = 8;
  };

  bool is_remote_;
  std::shared_ptr<Store> store_ = memory_store();
  std::shared_ptr<const Snapshot> old_;
};

Array make_array(std::shared_ptr<Store> store, const char* compressor, bool sharded) {
  ArrayOptions options = {
      .shape = {kRows, kColumns}, .dtype = DataType::of<std::int32_t>(), .chunks = Shape{4, 50}};
  if (sharded) options.shards = Shape{kRows, kColumns};
  options.compressors = std::vector<Json>{Json(compressor), Json("crc32c")};
  return create_array(Location(std::move(store)), options);
}

TEST(DevicePath, CallersShareASmallBudget) {
  ASSERT_TRUE(cuda::available());
  const ScopedSettings scope(
      {.threads = 4, .gpu_decode = GpuDecode::kAlways, .gpu_memory = 400'000});
  Profile profile;
  std::vector<std::jthread> callers;
  for (const char* compressor : {"lz4", "gzip", "blosc", "nvcomp_ANS"}) {
    callers.emplace_back([compressor] {
      for (int layout = 0; layout < 4; ++layout) {
        const Array array = make_array(std::make_shared<ConflictingStore>(layout >= 2), compressor,
                                       layout % 2 == 1);
        array.select().write(OnGpu(counting(7)).in());
        EXPECT_EQ(array.read<std::int32_t>(), counting(7));
        const OnGpu out;
        array.select().read(out.out());
        EXPECT_EQ(out.values(), counting(7));
      }
    });
  }
  callers.clear();
  EXPECT_GE(profile.stats().at("gpu_decoded"), 12U * 75);
  EXPECT_EQ(profile.stats().at("gpu_encoded"), 12U * 75);
}

TEST(DevicePath, AfterAConflictTheNewVersionArrivesLast) {
  const ScopedSettings scope(
      {.threads = 4, .gpu_decode = GpuDecode::kAlways, .gpu_memory = 400'000});
  for (int round = 0; round < 5; ++round) {
    const auto store = std::make_shared<ConflictingStore>();
    const Array array = make_array(store, "lz4", true);
    array.write(counting(1));
    const std::shared_ptr old = store->shard();
    array.write(counting(2));
    store->serve_once(old);
    Profile profile;
    const OnGpu out;
    array.select().read(out.out());
    EXPECT_EQ(profile.stats().at("conflicts"), 1U);
    EXPECT_EQ(out.values(), counting(2));
  }
}

TEST(DevicePath, AfterAConflictAWriteFetchesItsValuesAgain) {
  const ScopedSettings scope(
      {.threads = 4, .gpu_decode = GpuDecode::kAlways, .gpu_memory = 400'000});
  const auto store = std::make_shared<ConflictingStore>();
  const Array array = make_array(store, "lz4", true);
  array.write(counting(1));
  store->conflicts = 2;
  Profile profile;
  array.select().write(OnGpu(counting(2)).in());
  EXPECT_EQ(profile.stats().at("conflicts"), 2U);
  EXPECT_EQ(array.read<std::int32_t>(), counting(2));
}

TEST(DevicePath, RefusesMemoryThatIsNotTheDevices) {
  const Region region = make_array(memory_store(), "lz4", false).select();
  const OnGpu memory;
  Values on_host = counting(0);
  const int last = last_gpu();
  std::vector<std::pair<void*, int>> wrong = {{on_host.data(), last},
                                              {memory.out().data, last + 1}};
  if (last > 0) wrong.emplace_back(memory.out().data, 0);
  for (const auto& [data, gpu] : wrong) {
    EXPECT_THROW(region.read({data, region.dtype(), region.shape(), {}, gpu}), ArgumentError);
    EXPECT_THROW(region.write({data, region.dtype(), region.shape(), {}, gpu}), ArgumentError);
  }
}

TEST(DevicePath, AStreamConvertsRowsOfAnotherType) {
  const Array array = create_array(Location(memory_store()), {.shape = {2, kRows, kColumns}});
  StreamWriter writer({{"x", array}}, {.buffer_device = 0});
  writer.push("x", OnGpu(counting(3)).in());
  writer.close();
  const Values pushed = counting(3);
  EXPECT_EQ(array.read<double>({0}), std::vector<double>(pushed.begin(), pushed.end()));
}

}  // namespace
}  // namespace blazarr
