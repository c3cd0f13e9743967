// Streams over a file system that fails, and one that knows what a power cut would take.
#include <fcntl.h>

#include "base/mutex.h"
#include "store/local/local_store.h"
#include "store/zip/zip_store.h"
#include "stream/stream_support.h"
#include "support/spy_file_system.h"
#include "support/stores.h"

namespace blazarr {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// The time grows with the square of the calls, so a build with a sanitizer takes a sample of them.
#ifdef __has_feature
constexpr std::size_t kCallStep =  // NOLINTNEXTLINE(misc-redundant-expression)
    __has_feature(address_sanitizer) || __has_feature(thread_sanitizer) ? 11 : 1;
#else
constexpr std::size_t kCallStep = 1;
#endif

constexpr std::int64_t kChains = 2;
constexpr std::int64_t kDraws = 5;
constexpr std::int64_t kWidth = 3;

// Streams the rows that are not committed yet, with so little memory that they are spooled.
void stream(const Array& array, std::optional<bool> durable = {}) {
  StreamWriter writer(
      {{"x", array}},
      {.threads = 0, .memory = 100, .grow = true, .resume = true, .durable = durable});
  const std::array starts = {writer.committed("x", {{"chain", 0}}),
                             writer.committed("x", {{"chain", 1}})};
  for (std::int64_t draw = 0; draw < kDraws; ++draw) {
    for (std::int64_t chain = 0; chain < kChains; ++chain) {
      if (draw < starts[chain]) continue;
      writer.push("x", row_of(chain, draw, kWidth), {{"chain", chain}});
    }
  }
  writer.close();
}

// Skips syncs, since each of the thousands of rounds would wait for the disk.
class NoSyncs final : public FileSystem {
 public:
  Result fsync(int /*file*/) override { return 0; }
};

class StreamFault : public FolderTest, public testing::WithParamInterface<Chunking> {
 protected:
  StreamFault() { configure({.threads = 1}); }

  Array fresh_array() {
    create_chains(local_store(folder, false, sound), {kChains, 0, kWidth}, GetParam());
    return open_array(local_store(folder, false, system), {.writable = true});
  }

  void expect_resumable(bool has_failed) {
    const Array array = open_array(local_store(folder, false, sound), {.writable = true});
    const std::vector<std::int64_t> counts = committed_rows(array).rows;
    EXPECT_TRUE(holds(array, counts));
    if (has_failed) stream(array);
    EXPECT_THAT(committed_rows(array).rows, Each(kDraws));
    EXPECT_EQ(array.shape()[1], kDraws);
    EXPECT_TRUE(holds(array, {kDraws, kDraws}));
  }

  // Whether the stream failed, which must be with `code`.
  static bool fails(const Array& array, int code) {
    try {
      stream(array);
      return false;
    } catch (const StoreError& error) {
      EXPECT_EQ(error.code(), code);
    } catch (const StreamError& error) {
      for (const StreamFailure& failure : error.failures()) {
        EXPECT_THAT([&] { std::rethrow_exception(failure.cause); }, fails_with(code));
        EXPECT_THAT(failure.message, HasSubstr("of 'x'"));
        EXPECT_LE(failure.end_row, kDraws);
      }
    }
    return true;
  }

  // `inject` sets up the fault that comes after so many calls.
  void fail_in_turn(int code, const std::function<void(std::size_t)>& inject) {
    for (std::size_t skipped = 0;; skipped += kCallStep) {
      const Array array = fresh_array();
      inject(skipped);
      testing::internal::CaptureStderr();  // a writer that unwinds reports its failures there
      const bool has_failed = fails(array, code);
      testing::internal::GetCapturedStderr();
      system.heal();
      system.max_transfer = SIZE_MAX;
      SCOPED_TRACE("call " + std::to_string(skipped));
      expect_resumable(has_failed);
      ASSERT_EQ(system.open_files, 0);
      if (system.calls.size() <= skipped) return;
    }
  }

  SpyFileSystem system;
  NoSyncs sound;
};

TEST_P(StreamFault, AnIoErrorAtEachCall) {
  fail_in_turn(EIO, [&](std::size_t skipped) { system.fail_call(skipped, EIO); });
}

// The write that fills the disk is short, and from then on nothing that needs space works.
TEST_P(StreamFault, TheDiskFillsAtEachCall) {
  fail_in_turn(ENOSPC, [&](std::size_t skipped) {
    system.calls.clear();
    system.before = [=, this](const std::string& call) {
      if (system.calls.size() == skipped + 1) system.max_transfer = 5;
      const bool needs_space = call == "pwrite" || call == "mkdir" || call == "flush";
      return system.calls.size() > skipped + 1 && needs_space ? -ENOSPC : 0;
    };
  });
}

TEST_P(StreamFault, ShortTransfersAreNoFault) {
  const Array array = fresh_array();
  system.max_transfer = 3;
  stream(array);
  expect_resumable(false);
}

INSTANTIATE_TEST_SUITE_P(, StreamFault,
                         testing::Values(Chunking{{2, 4, 3}}, Chunking{{1, 2, 3}, Shape{2, 4, 3}}));

// Keeps track of the files and folders whose changes have not been synced.
class VolatileDisk final : public FileSystem {
 public:
  // What a power cut would damage now. Work files do not count.
  Names unsynced() {
    const MutexLock lock(mutex_);
    Names paths = unsynced_;
    std::erase_if(paths, [](const std::string& path) { return !matters(path); });
    return paths;
  }

  Result open(int folder, const char* path, int flags, mode_t mode) override {
    const Result file = FileSystem::open(folder, path, flags, mode);
    const MutexLock lock(mutex_);
    const bool has_name = (flags & O_TMPFILE) != O_TMPFILE;
    if (file >= 0) paths_[file] = has_name ? path : std::to_string(++nameless_) + ".__lock";
    return file;
  }
  Result pwrite(int file, ByteSpan bytes, std::uint64_t offset) override {
    const MutexLock lock(mutex_);
    unsynced_.insert(paths_[file]);
    return FileSystem::pwrite(file, bytes, offset);
  }
  Result fsync(int file) override {
    const MutexLock lock(mutex_);
    unsynced_.erase(paths_[file]);
    return 0;
  }
  Result link(const char* from, const char* to) override {
    return named(from, to, FileSystem::link(from, to));
  }
  Result link_file(int file, const char* to) override {
    return named(path_of(file), to, FileSystem::link_file(file, to));
  }
  Result rename(const char* from, const char* to) override {
    return changed(from, named(from, to, FileSystem::rename(from, to)));
  }
  Result unlink(const char* path) override { return changed(path, FileSystem::unlink(path)); }
  Result mkdir(const char* path) override { return changed(path, FileSystem::mkdir(path)); }
  Result rmdir(const char* path) override { return changed(path, FileSystem::rmdir(path)); }

 private:
  static bool matters(std::string_view path) {
    return path.find(".__lock") == std::string_view::npos;
  }

  std::string path_of(int file) {
    const MutexLock lock(mutex_);
    return paths_[file];
  }

  Result named(const std::string& from, const char* to, Result result) {
    if (changed(to, result) != 0) return result;
    const MutexLock lock(mutex_);
    if (unsynced_.contains(from)) unsynced_.insert(to);
    return 0;
  }

  Result changed(const char* path, Result result) {
    const MutexLock lock(mutex_);
    if (result != 0) return result;
    unsynced_.erase(path);
    if (matters(path)) unsynced_.insert(fs::path(path).parent_path());
    return 0;
  }

  Mutex mutex_;
  std::map<Result, std::string> paths_ GUARDED_BY(mutex_);
  int nameless_ GUARDED_BY(mutex_) = 0;
  Names unsynced_ GUARDED_BY(mutex_);
};

class Durability : public FolderTest {
 protected:
  VolatileDisk disk;
};

TEST_F(Durability, EveryKindOfWriteIsSyncedWhenItReturns) {
  configure({.durable = true});
  for (const int format : {2, 3}) {
    const auto store = local_store(folder / std::to_string(format) / "new/store", false, disk);
    const auto check = [&](const char* what) { EXPECT_THAT(disk.unsynced(), IsEmpty()) << what; };
    ArrayOptions options = {.shape = {8, 8}, .chunks = Shape{2, 2}, .zarr_format = format};
    if (format == 3) options.shards = Shape{4, 4};
    const Array array = create_array({store, "a/b"}, options);
    check("create");
    array.write(std::array{1.0});
    check("write");
    array.write(std::array{0.0}, {Slice{0, 4}});
    check("erase chunks");
    const double two = 2;
    array.select({1}).write_async({.data = &two}).get();
    check("write in the background");
    consolidate_metadata(store);
    check("consolidate");
    array.update_attributes([](Json& attributes) { attributes.set("units", "m"); });
    check("attributes");
    array.append({.data = &two, .shape = {1, 8}, .strides = {0, 0}});
    check("append");
    array.resize({3, 3});
    check("shrink");
    options.overwrite = true;
    create_array({store, "a/b"}, options).write(std::array{1.0});
    check("overwrite");
    open_group(store, {.writable = true}).erase("a");
    check("erase");
  }
}

TEST_F(Durability, AZipFileIsSyncedWhenItIsClosed) {
  configure({.durable = true});
  for (const ZipMode mode : {ZipMode::kCreate, ZipMode::kAppend}) {
    const auto store = zip_store(folder / "new/a.zip", mode, disk);
    stream(create_chains(store, {kChains, 0, kWidth}, {.chunks = {1, 4, 3}}));
    store->close();
    EXPECT_THAT(disk.unsynced(), IsEmpty());
  }
  EXPECT_TRUE(holds(open_array(folder / "new/a.zip"), {kDraws, kDraws}));
}

TEST_F(Durability, ADurableWriterLeavesNothingUnsynced) {
  configure({.threads = 3});
  create_chains(folder, {kChains, 0, kWidth}, {.chunks = {1, 2, 1}, .shards = Shape{2, 4, 1}});
  const Array array = open_array(local_store(folder, false, disk), {.writable = true});
  stream(array, true);
  const int zero = 0;
  StreamWriter({{"x", array}}, {.durable = true}).write("x", {&zero, DataType::of<int>()});
  EXPECT_THAT(disk.unsynced(), IsEmpty());

  array.write(std::array{1});
  EXPECT_THAT(disk.unsynced(), testing::Not(IsEmpty()));
}

}  // namespace
}  // namespace blazarr
