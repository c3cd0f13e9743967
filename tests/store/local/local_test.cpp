// The local store's system calls, and what it does when they fail or another writer is in the way.
#include <fcntl.h>

#include <csignal>

#include "store/local/local_store.h"
#include "support/spy_file_system.h"
#include "support/stores.h"

namespace blazarr {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

class Local : public FolderTest {
 protected:
  ~Local() override { EXPECT_EQ(system.open_files, 0); }

  // Reads the key by each route that a read can take.
  void expect_unreadable(const std::string& key, int code) {
    EXPECT_THAT([&] { store->get(key); }, fails_with(code, key));
    EXPECT_THAT([&] { get_each(*store, {key}); }, fails_with(code, key));
    EXPECT_THAT([&] { get_each(*store, std::vector(8, key)); }, fails_with(code, key));
  }

  std::vector<std::string> calls_of(const std::function<void()>& work) {
    system.calls.clear();
    work();
    return system.calls;
  }

  // Writes as the engine does a chunk that does not build on the old one.
  void put_chunk(const std::string& key, std::string_view value) const {
    const auto transaction = store->begin(key);
    transaction->set_contents(Transaction::Contents::kNewChunks);
    transaction->append(bytes_of(value));
    EXPECT_TRUE(transaction->commit());
  }

  SpyFileSystem system;
  std::shared_ptr<Store> store = local_store(folder, false, system);
};

TEST_F(Local, ReadingAndErasingNothingLeaveNoTrace) {
  store = local_store(folder / "absent");
  EXPECT_EQ(store->get("c/0"), std::nullopt);
  EXPECT_THAT(contents(*store), IsEmpty());
  store->erase("c/0/0");
  store->erase_folder("");
  store->begin("c/1");
  EXPECT_TRUE(fs::is_empty(folder));
}

TEST_F(Local, AbandonedTransactionLeavesNoFile) {
  store->begin("a")->append(bytes_of("dropped"));
  EXPECT_EQ(store->begin("b")->current(), nullptr);
  EXPECT_THAT(files(), IsEmpty());
}

TEST_F(Local, ReadOnlyRefusesChanges) {
  store->put("a/b", "kept");
  store = local_store(folder, true);
  EXPECT_THROW(store->begin("a/b"), ReadOnlyError);
  EXPECT_THROW(store->erase_folder("a"), ReadOnlyError);
  EXPECT_EQ(store->get("a/b"), "kept");
}

TEST_F(Local, StaysPutWhenTheWorkingFolderChanges) {
  const fs::path before = fs::current_path();
  fs::current_path(folder);
  store = local_store("./data/");
  fs::current_path(before);
  store->put("key", "value");
  EXPECT_EQ(store->name(), folder / "data");
  EXPECT_THAT(files(), ElementsAre("data/key"));
}

TEST_F(Local, WhatCannotBeReadIsNeverAbsent) {
  fs::create_directories(folder / "c/folder");
  ASSERT_EQ(mkfifo((folder / "c/pipe").c_str(), 0600), 0);
  fs::create_symlink("nowhere", folder / "c/link");
  fs::create_symlink("loop", folder / "c/loop");
  write_file(folder / "c/file", "");
  expect_unreadable("c/folder", EISDIR);
  expect_unreadable("c/pipe", EINVAL);
  expect_unreadable("c/link", ENOLINK);
  expect_unreadable("c/link/0", ENOLINK);
  expect_unreadable("c/link/0/0", ENOLINK);
  expect_unreadable("c/loop", ELOOP);
  expect_unreadable("c/file/0", ENOTDIR);
  EXPECT_THAT([&] { store->list_folder("c/link"); }, fails_with(ENOLINK));
  EXPECT_THAT([&] { store->put("c/link/0/0", ""); }, fails_with(ENOLINK));
  EXPECT_THAT([&] { store->put("c/folder", ""); }, fails_with(EISDIR));

  system.fail_every("open", EACCES);
  expect_unreadable("c/file", EACCES);
  store = local_store(folder / "c/link");
  expect_unreadable("zarr.json", ENOLINK);
}

TEST_F(Local, FollowsLinksButDoesNotEraseThroughThem) {
  write_file(folder / "outside/key", "value");
  fs::create_directories(folder / "root/a");
  fs::create_symlink(folder / "outside", folder / "root/a/folder");
  fs::create_symlink(folder / "outside", folder / "root/b");
  fs::create_symlink(folder / "outside/key", folder / "root/file");
  store = local_store(folder / "root");
  EXPECT_EQ(contents(*store),
            (Contents{{"a/folder/key", "value"}, {"b/key", "value"}, {"file", "value"}}));
  EXPECT_EQ(store->get("b/absent"), std::nullopt);
  store->erase_folder("b");
  store->erase_folder("");
  EXPECT_THAT(files(), ElementsAre("outside/key"));
}

TEST_F(Local, CycleOfLinksEndsAListing) {
  fs::create_symlink(".", folder / "a");
  fs::create_symlink(".", folder / "b");
  EXPECT_THAT([&] { contents(*store); }, fails_with(ELOOP));
}

TEST_F(Local, NoticesChangesInPlace) {
  store->put("key", "0123456789");
  const auto snapshot = store->open("key");
  fs::resize_file(folder / "key", 4);
  EXPECT_FALSE(snapshot->is_current());
  EXPECT_THAT([&] { read_all(*snapshot); }, fails_with(EIO, "shrank"));
}

TEST_F(Local, StartsAgainWhenAFileServerHasDroppedTheVersion) {
  store->put("key", "value");
  system.fail_call(2, ESTALE);
  EXPECT_EQ(store->get("key"), "value");
  EXPECT_THAT(system.calls, Contains("pread").Times(2));
}

TEST_F(Local, MakesNoNeedlessCalls) {
  store->put("c/0", "value");
  EXPECT_THAT(calls_of([&] { put_chunk("c/1", "value"); }),
              ElementsAre("open", "fstat", "pwrite", "fstatat", "link_file", "fstatat", "fstatat",
                          "fstatat", "close"));
  EXPECT_THAT(calls_of([&] { store->get("c/0"); }), ElementsAre("open", "fstat", "pread", "close"));
  EXPECT_EQ(calls_of([&] { get_each(*store, std::vector<std::string>(100, "c/2")); }).size(), 103U);
  EXPECT_EQ(calls_of([&] { get_each(*store, std::vector<std::string>(100, "d/0")); }).size(), 5U);
}

// QEMU cannot.
bool can_read_without_waiting(const fs::path& path) {
  std::array<std::byte, 1> first = {};
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const auto count = FileSystem::native().pread_nowait(file, first, 0);
  close(file);
  return count == 1;
}

TEST_F(Local, TinyFilesNeedNoCallForTheirSizeAndOthersAmongThemAreWhole) {
  std::vector<std::string> keys;
  std::vector<std::string> values;
  for (const std::size_t size : {1, 2, 4095, 4096, 3, 4097, 4, 0, 5, 9000}) {
    keys.push_back("c/" + std::to_string(size));
    store->put(keys.back(), values.emplace_back(size, 'x'));
  }
  EXPECT_EQ(get_each(*store, keys), values);
  fs::create_directory(folder / "c/folder");
  fs::create_symlink("/dev/null", folder / "c/device");
  EXPECT_THAT([&] { get_each(*store, {"c/1", "c/2", "c/3", "c/folder"}); }, fails_with(EISDIR));
  EXPECT_THAT([&] { get_each(*store, {"c/1", "c/2", "c/3", "c/device"}); }, fails_with(EINVAL));
  if (!can_read_without_waiting(folder / "c/5")) {
    GTEST_SKIP() << "this system has no RWF_NOWAIT";
  }
  EXPECT_THAT(calls_of([&] { get_each(*store, std::vector<std::string>(100, "c/5")); }),
              Contains("fstat").Times(2));  // the folder, and the first file
}

TEST_F(Local, OnlyANewFileOnExt4IsGivenBlocksAheadAndKeepsNoExtraOnes) {
  const std::string part(300'000, 'x');
  const auto write = [&](const std::string& key) {
    const auto transaction = store->begin(key);
    for (int i = 0; i < 9; ++i) transaction->append(bytes_of(part));
    EXPECT_TRUE(transaction->commit());
    FileStatus status;
    EXPECT_EQ(stat((folder / key).c_str(), &status), 0);
    EXPECT_EQ(status.st_size, 9 * part.size());
    EXPECT_LT(status.st_blocks * 512, 10 * part.size());
  };
  system.magic = EXT4_SUPER_MAGIC;
  EXPECT_THAT(calls_of([&] { write("new"); }), Contains("fallocate"));
  EXPECT_THAT(calls_of([&] { write("new"); }), Contains("fallocate").Times(0));
  system.fail_every("fallocate", ENOSPC);
  EXPECT_THAT(calls_of([&] { write("tight"); }), Contains("fallocate").Times(1));
}

// On a network file system, each open is a round trip.
TEST_F(Local, TinyFilesThatMustBeWaitedForAreOpenedOnce) {
  store->put("c/0", "x");
  const std::vector<std::string> keys(100, "c/0");
  system.fail_every("pread_nowait", EOPNOTSUPP);
  EXPECT_THAT(calls_of([&] { EXPECT_THAT(get_each(*store, keys), testing::Each("x")); }),
              Contains("open").Times(1 + 100));
}

TEST_F(Local, DurableSyncsTheFileThenEveryFolderThatMayBeNew) {
  configure({.durable = true});
  store = local_store(folder / "new", false, system);
  std::vector<std::string> calls = calls_of([&] { store->put("c/0/0", "value"); });
  std::erase_if(calls, [](const std::string& call) { return call != "fsync" && call != "link"; });
  // The store's parent; the file; then c/0, c and the store.
  EXPECT_THAT(calls, ElementsAre("fsync", "fsync", "link", "fsync", "fsync", "fsync"));
}

TEST_F(Local, DurableStartsTheDiskEarlyAndReportsItsFaults) {
  const std::string large(std::size_t{5} << 20, 'x');
  const auto write = [&] { put_chunk("key", large); };
  EXPECT_THAT(calls_of(write), Contains("sync_file_range").Times(0));
  configure({.durable = true});
  system.fail_every("sync_file_range", ENOSYS);
  EXPECT_THAT(calls_of(write), testing::IsSupersetOf({"sync_file_range", "fsync"}));
  store->put("key", "old");
  system.fail_every("sync_file_range", EIO);
  EXPECT_THAT(write, fails_with(EIO, "key"));
  EXPECT_EQ(read_file(folder / "key"), "old");
}

TEST_F(Local, FaultAtAnyCallOfAWriteLeavesOldOrNew) {
  system.max_transfer = 4;
  for (const int code : {ENOSPC, EINTR}) {
    for (const int variant : {0, 1, 2, 3}) {
      configure({.durable = variant == 1, .locking = variant != 2});
      const std::optional<std::string> old = variant == 3 ? std::nullopt : std::optional("old");
      const auto prepare = [&] {
        fs::remove_all(folder / "c");
        if (!old) return;
        write_file(folder / "c/0/0", *old);
        write_file(folder / "c/0/0.__lock", "what a killed writer left");
      };
      const auto write = [&] {
        const auto transaction = store->begin("c/0/0");
        EXPECT_EQ(transaction->current() != nullptr, old.has_value());
        transaction->append(bytes_of("... and long"));
        transaction->rewrite_start(bytes_of("new"));
        EXPECT_TRUE(transaction->commit());
      };
      fail_each_call(system, code, prepare, write, [&](bool threw) {
        const std::optional<std::string> now = store->get("c/0/0");
        EXPECT_TRUE(now == "new and long" || (threw && now == old)) << now.value_or("absent");
        store->put("c/0/0", "next");
        EXPECT_EQ(contents(*store), (Contents{{"c/0/0", "next"}}));
      });
    }
  }
}

TEST_F(Local, ErrorHeldBackUntilCloseKeepsTheOldValue) {
  system.magic = NFS_SUPER_MAGIC;
  store->put("key", "old");
  system.fail_every("flush", EDQUOT);
  EXPECT_THAT([&] { put_chunk("key", "new"); }, fails_with(EDQUOT, "key"));
  EXPECT_THAT([&] { put_chunk("other", "new"); }, fails_with(EDQUOT, "other"));
  EXPECT_EQ(read_file(folder / "key"), "old");
  EXPECT_THAT(files(), ElementsAre("key"));
}

TEST_F(Local, FaultAtAnyCallOfAReadOrAnEraseIsNeverSilent) {
  system.max_transfer = 2;
  const auto prepare = [&] { store->put("c/0", "value"); };
  const auto work = [&] {
    EXPECT_THAT(get_each(*store, {"c/0", "c/1", "c/2", "c/0", "d/0"}),
                ElementsAre("value", "absent", "absent", "value", "absent"));
    EXPECT_EQ(contents(*store), (Contents{{"c/0", "value"}}));
    store->erase("c/0");
    EXPECT_FALSE(fs::exists(folder / "c/0"));
    store->erase_folder("c");
    EXPECT_FALSE(fs::exists(folder / "c"));
  };
  for (const int code : {EIO, EINTR}) {
    fail_each_call(system, code, prepare, work, [&](bool) { EXPECT_EQ(system.open_files, 0); });
  }
}

TEST_F(Local, NextWriteClearsWhatAKilledWriterLeft) {
  store->put("key", "old");
  EXPECT_FALSE(succeeded(start_child([&] {
    const auto transaction = store->begin("key");
    transaction->append(bytes_of("half of a long value"));
    raise(SIGKILL);
  })));
  EXPECT_THAT(files(), Contains(testing::StartsWith("key.__claim.__lock/")));
  EXPECT_EQ(contents(*store), (Contents{{"key", "old"}}));
  store->put("key", "new");
  EXPECT_EQ(store->get("key"), "new");
  EXPECT_THAT(files(), ElementsAre("key"));
}

TEST_F(Local, ErasingAFolderTakesLeftoversToo) {
  for (const char* name : {"a/0.__lock", "a/1", "a/1.__lock", "a/.__lock"}) {
    write_file(folder / name, "left");
  }
  store->erase_folder("a");
  EXPECT_TRUE(fs::is_empty(folder));
}

TEST_F(Local, LockFileIsNoKeyAndLeadsNowhere) {
  EXPECT_THROW(store->put("key.__lock", ""), ArgumentError);
  write_file(folder / "other", "kept");
  fs::create_symlink("other", folder / "link.__lock");
  ASSERT_EQ(mkfifo((folder / "pipe.__lock").c_str(), 0600), 0);
  EXPECT_THROW(store->put("link", "new"), StoreError);
  EXPECT_THROW(store->put("pipe", "new"), StoreError);
  EXPECT_EQ(contents(*store), (Contents{{"other", "kept"}}));
}

TEST_F(Local, RefusedLocksStopNoWrite) {
  for (const int code : {ENOLCK, ENOSYS, EOPNOTSUPP}) {
    system.fail_every("set_lock", code);
    count_up(*store, "n", 1);
  }
  EXPECT_EQ(store->get("n"), "3");
  EXPECT_THAT(files(), ElementsAre("n"));
}

TEST_F(Local, WritesWhereThereAreNoHardLinks) {
  system.before = [](const std::string& call) { return call.starts_with("link") ? -EPERM : 0; };
  put_chunk("c/0", "first");
  put_chunk("c/0", "second");
  count_up(*store, "n", 2);
  EXPECT_EQ(contents(*store), (Contents{{"c/0", "second"}, {"n", "2"}}));
  EXPECT_THAT(files(), ElementsAre("c/0", "n"));
}

// Another machine, whose clock jumps by a second whenever it is read.
class LaterNode final : public FileSystem {
 public:
  std::chrono::steady_clock::time_point now() override {
    return FileSystem::now() + (waited += std::chrono::seconds(1));
  }
  std::chrono::seconds waited{0};
};

TEST_F(Local, APausedWriterThatLostItsClaimCannotCommit) {
  for (const bool erases : {false, true}) {
    store->put("n", "1");
    const auto paused = store->begin("n");
    ASSERT_EQ(read_all(*paused->current()), "1");
    LaterNode other;
    count_up(*local_store(folder, false, other), "n", 5);
    EXPECT_LE(other.waited, std::chrono::seconds(30));
    if (!erases) paused->append(bytes_of("2"));
    EXPECT_FALSE(erases ? paused->commit_erase() : paused->commit());
    EXPECT_EQ(store->get("n"), "6");
  }
}

TEST_F(Local, WaitingForALockCanBeInterrupted) {
  const auto holder = store->begin("key");
  holder->append(bytes_of("held"));
  {
    const Interruptible scope([] { throw CancelledError("interrupted"); });
    EXPECT_THROW(store->put("key", "waiting"), CancelledError);
  }
  ASSERT_TRUE(holder->commit());
  EXPECT_EQ(store->get("key"), "held");
}

TEST_F(Local, ProcessesCountingInOneKeyLoseNothing) {
  std::array<pid_t, 4> children = {};
  for (pid_t& child : children) child = start_child([&] { count_up(*store, "a/b/n", 100); });
  for (const pid_t child : children) EXPECT_TRUE(succeeded(child));
  EXPECT_EQ(store->get("a/b/n"), "400");
  EXPECT_THAT(files(), ElementsAre("a/b/n"));
}

TEST_F(Local, ForkedChildNeitherHoldsNorSpoilsItsParentsWrite) {
  auto transaction = store->begin("key");
  transaction->append(bytes_of("1"));
  EXPECT_TRUE(succeeded(start_child([&] {
    EXPECT_THAT([&] { std::ignore = transaction->commit(); }, fails_with(EBADF, "fork"));
    transaction.reset();
  })));
  const pid_t waiting = start_child([&] { count_up(*store, "key", 1); });
  ASSERT_TRUE(transaction->commit());
  EXPECT_TRUE(succeeded(waiting));
  EXPECT_EQ(store->get("key"), "2");
}

}  // namespace
}  // namespace blazarr
