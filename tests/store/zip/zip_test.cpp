// Zip files that this library writes. test_zip.py has the files of other programs.

#include "store/zip/zip_format.h"
#include "store/zip/zip_store.h"
#include "support/spy_file_system.h"
#include "support/stores.h"

namespace blazarr {
namespace {

using testing::ElementsAre;

class Zip : public FolderTest {
 protected:
  void write(const Contents& values, ZipMode mode = ZipMode::kOverwrite) {
    const auto store = zip_store(path, mode);
    for (const auto& [key, value] : values) store->put(key, value);
    store->close();
  }

  Contents stored() const { return contents(*zip_store(path)); }

  fs::path path = folder / "data.zip";
};

std::vector<ZipMember> directory_of(const std::string& bytes) {
  const auto memory = memory_store();
  memory->put("zip", bytes);
  return read_zip_directory(*memory->open("zip"));
}

TEST_F(Zip, Modes) {
  EXPECT_THAT([&] { zip_store(path); }, fails_with(ENOENT, "data.zip"));
  write({{"a", "1"}}, ZipMode::kAppend);
  write({{"b", "2"}}, ZipMode::kAppend);
  EXPECT_EQ(stored(), (Contents{{"a", "1"}, {"b", "2"}}));
  EXPECT_THAT([&] { zip_store(path, ZipMode::kCreate); }, fails_with(EEXIST));
  EXPECT_THROW(zip_store(path)->begin("a"), ReadOnlyError);
  write({});
  EXPECT_EQ(stored(), Contents());
}

TEST_F(Zip, CreateRefusesAFileThatAppearsMeanwhile) {
  const auto store = zip_store(path, ZipMode::kCreate);
  write({{"theirs", "1"}});
  EXPECT_THAT([&] { store->close(); }, fails_with(EEXIST));
  EXPECT_EQ(stored(), (Contents{{"theirs", "1"}}));
}

TEST_F(Zip, OnlyCloseChangesTheFileAndEachKeyIsOneMember) {
  write({{"erased", "1"}, {"replaced", "2"}});
  const std::string before = read_file(path);
  zip_store(path, ZipMode::kOverwrite)->put("dropped", "");
  const auto store = zip_store(path, ZipMode::kAppend);
  store->erase("erased");
  store->put("replaced", "3");
  store->put("replaced", "4");
  EXPECT_EQ(read_file(path), before);
  EXPECT_THAT(files(), ElementsAre("data.zip"));
  store->close();
  EXPECT_EQ(stored(), (Contents{{"replaced", "4"}}));
  EXPECT_EQ(directory_of(read_file(path)).size(), 1U);
}

TEST_F(Zip, ValuesLargerThanTheBuffersSurviveAnAppend) {
  Contents values;
  for (int i = 0; i < 250'000; ++i) values[std::to_string(i % 2)] += std::to_string(i * 7919);
  write(values);
  write({{"00", "between"}}, ZipMode::kAppend);
  values["00"] = "between";
  EXPECT_TRUE(stored() == values);
}

TEST_F(Zip, KeepsPermissionsAndLinks) {
  write({{"a", "1"}});
  const fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(path, private_file);
  fs::rename(path, folder / "real.zip");
  fs::create_symlink("real.zip", path);
  write({{"b", "2"}}, ZipMode::kAppend);
  EXPECT_TRUE(fs::is_symlink(path));
  EXPECT_EQ(fs::status(path).permissions(), private_file);
  EXPECT_EQ(stored().size(), 2U);
}

TEST_F(Zip, UseAfterCloseIsAnError) {
  write({{"a", "1"}});
  for (const ZipMode mode : {ZipMode::kRead, ZipMode::kAppend}) {
    const auto store = zip_store(path, mode);
    const auto snapshot = store->open("a");
    const auto transaction = store->read_only() ? nullptr : store->begin("b");
    store->close();
    store->close();
    EXPECT_FALSE(snapshot->is_current());
    EXPECT_THAT([&] { store->get("a"); }, fails_with(EBADF, "closed"));
    EXPECT_THAT([&] { store->list_folder(""); }, fails_with(EBADF, "closed"));
    if (!transaction) continue;
    EXPECT_THAT([&] { std::ignore = transaction->commit(); }, fails_with(EBADF, "closed"));
  }
}

TEST_F(Zip, AppendsAtOnceAreMerged) {
  write({{"erased", "0"}, {"changed", "0"}});
  const auto store = zip_store(path, ZipMode::kAppend);
  store->put("ours", "1");
  store->put("both", "same");
  store->erase("erased");
  write({{"theirs", "2"}, {"both", "same"}, {"changed", "2"}}, ZipMode::kAppend);
  store->close();
  EXPECT_EQ(stored(),
            (Contents{{"both", "same"}, {"changed", "2"}, {"ours", "1"}, {"theirs", "2"}}));
}

TEST_F(Zip, AppendsThatDisagreeAreRefused) {
  write({{"key", "0"}});
  const auto store = zip_store(path, ZipMode::kAppend);
  store->put("key", "1");
  write({{"key", "2"}}, ZipMode::kAppend);
  EXPECT_THAT([&] { store->close(); }, fails_with(EBUSY, "'key'"));
  EXPECT_EQ(stored(), (Contents{{"key", "2"}}));
}

TEST_F(Zip, ProcessesAppendingLoseNothing) {
  std::vector<pid_t> children;
  for (const std::string name : {"a", "b", "c"}) {
    children.push_back(start_child([&] {
      for (int i = 0; i < 10; ++i) write({{name + std::to_string(i), name}}, ZipMode::kAppend);
    }));
  }
  for (const pid_t child : children) EXPECT_TRUE(succeeded(child));
  EXPECT_EQ(stored().size(), 30U);
}

TEST_F(Zip, ForkedChildCannotWrite) {
  const auto store = zip_store(path, ZipMode::kCreate);
  store->put("a", "1");
  EXPECT_TRUE(succeeded(start_child([&] {
    EXPECT_THAT([&] { store->put("b", "2"); }, fails_with(EBADF, "process"));
    store->close();
  })));
  store->close();
  EXPECT_EQ(stored(), (Contents{{"a", "1"}}));
}

TEST_F(Zip, FaultAtAnyCallLeavesOldOrNewAndCloseCanBeTriedAgain) {
  const Contents before = {{"a", "old"}};
  const Contents after = {{"a", "old"}, {"b", "new"}};
  SpyFileSystem system;
  system.max_transfer = 50;
  std::shared_ptr<Store> written;
  const auto append = [&] {
    const auto store = zip_store(path, ZipMode::kAppend, system);
    store->put("b", "new");
    written = store;
    store->close();
  };
  fail_each_call(
      system, ENOSPC, [&] { write(before); }, append,
      [&](bool threw) {
        EXPECT_TRUE(stored() == after || (threw && stored() == before));
        if (written) {
          std::exchange(written, nullptr)->close();
          EXPECT_EQ(stored(), after);
        }
        EXPECT_EQ(system.open_files, 0);
      });
}

TEST_F(Zip, DamageAnywhereIsAnErrorOrHarmless) {
  const Contents values = {{"a/b", "first value"}, {"c", "second"}};
  write(values);
  const std::string whole = read_file(path);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    EXPECT_THROW(directory_of(whole.substr(0, at)), StoreError) << at;
    std::string damaged = whole;
    damaged[at] ^= 0x41;
    write_file(path, damaged);
    try {
      EXPECT_EQ(stored(), values) << at;
    } catch (const Error& error) {
      EXPECT_EQ(error.store(), path) << at;
    }
  }
}

TEST_F(Zip, AppendingDoesNotHideDamage) {
  write({{"key", "value"}});
  std::string bytes = read_file(path);
  bytes[bytes.find("value")] = 'V';
  write_file(path, bytes);
  write({{"other", ""}}, ZipMode::kAppend);
  EXPECT_THROW(zip_store(path)->get("key"), CorruptChunkError);
}

TEST_F(Zip, NumbersPast32BitsRoundTrip) {
  const ZipMember member = {
      .key = "big", .stored_size = 5ULL << 30U, .size = 6ULL << 30U, .header_offset = UINT32_MAX};
  const std::string entry = zip_directory_entry(member);
  const ByteRange directory = {10ULL << 30U, entry.size()};
  write_file(path, "");
  fs::resize_file(path, directory.offset);  // a hole, which takes no space
  std::ofstream(path, std::ios::app) << entry << zip_end_records(1, directory, "");

  const auto members = read_zip_directory(*local_store(folder)->open("data.zip"));
  ASSERT_EQ(members.size(), 1U);
  EXPECT_EQ(members[0].size, member.size);
  EXPECT_EQ(members[0].stored_size, member.stored_size);
  EXPECT_EQ(members[0].header_offset, member.header_offset);
}

}  // namespace
}  // namespace blazarr
