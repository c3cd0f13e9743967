// A power cut after each system call may lose the latest writes, and never older data.
#include <fcntl.h>
#include <linux/magic.h>

#include "store/local/local_store.h"
#include "stream/stream_support.h"
#include "support/stores.h"

namespace blazarr {
namespace {

using testing::AnyOf;
using testing::Each;
using testing::ElementsAre;
using testing::Eq;

// Collects what a disk could hold after each call that changes it. A file has the bytes of its last
// sync, and a folder has either the names of its last sync or those of now. For one thread.
class PowerCuts final : public FileSystem {
 public:
  // All that is there now counts as synced.
  void watch(const fs::path& root) {
    root_ = root;
    synced_names_ = scan(true);
  }

  std::set<Contents> outcomes;

  Result fstatfs(int /*file*/) override { return XFS_SUPER_MAGIC; }
  Result open(int folder, const char* path, int flags, mode_t mode) override {
    const Result file = FileSystem::open(folder, path, flags, mode);
    const bool is_new = (flags & O_EXCL) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
    if (file >= 0 && is_new) bytes_[inode_of(path_of(file))] = std::make_shared<std::string>();
    return cut(file);
  }
  Result fsync(int file) override {
    const fs::path path = path_of(file);
    if (fs::is_directory(path)) {
      synced_names_[fs::canonical(path)] = scan(false)[fs::canonical(path)];
    } else {
      *bytes_.at(inode_of(path)) = read_file(path);
    }
    return cut(0);
  }
  Result link(const char* from, const char* to) override { return cut(FileSystem::link(from, to)); }
  Result link_file(int file, const char* to) override {
    return cut(FileSystem::link_file(file, to));
  }
  Result rename(const char* from, const char* to) override {
    return cut(FileSystem::rename(from, to));
  }
  Result unlink(const char* path) override { return cut(FileSystem::unlink(path)); }
  Result mkdir(const char* path) override { return cut(FileSystem::mkdir(path)); }
  Result rmdir(const char* path) override { return cut(FileSystem::rmdir(path)); }

 private:
  // The names in a folder, each with the synced bytes of its file, or with null for a folder.
  using Entries = std::map<std::string, std::shared_ptr<std::string>>;
  using Folders = std::map<fs::path, Entries>;

  static fs::path path_of(Result file) { return "/proc/self/fd/" + std::to_string(file); }
  static ino_t inode_of(const fs::path& path) {
    FileStatus status = {};
    EXPECT_EQ(stat(path.c_str(), &status), 0);
    return status.st_ino;
  }

  Folders scan(bool as_synced) {
    Folders folders;
    for (const fs::directory_entry& found : fs::recursive_directory_iterator(root_)) {
      const fs::path& path = found.path();
      if (path.native().find(".__lock") != std::string::npos) continue;
      std::shared_ptr<std::string>& entry = folders[path.parent_path()][path.filename()];
      if (fs::is_directory(path)) continue;
      if (as_synced) bytes_[inode_of(path)] = std::make_shared<std::string>(read_file(path));
      entry = bytes_.at(inode_of(path));
    }
    return folders;
  }

  void collect(Folders& folders, const fs::path& folder, Contents& into) const {
    for (const auto& [name, bytes] : folders[folder]) {
      if (bytes) {
        into[(folder / name).lexically_relative(root_)] = *bytes;
      } else {
        collect(folders, folder / name, into);
      }
    }
  }

  Result cut(Result result) {
    if (root_.empty()) return result;
    Folders now = scan(false);
    std::vector<fs::path> changed;
    for (const auto& [folder, entries] : now) {
      if (entries != synced_names_[folder]) changed.push_back(folder);
    }
    for (unsigned lost = 0; lost < 1U << changed.size(); ++lost) {
      Folders folders = now;
      for (std::size_t i = 0; i < changed.size(); ++i) {
        if ((lost >> i & 1U) != 0) folders[changed[i]] = synced_names_[changed[i]];
      }
      Contents outcome;
      collect(folders, root_, outcome);
      outcomes.insert(std::move(outcome));
    }
    return result;
  }

  fs::path root_;
  std::map<ino_t, std::shared_ptr<std::string>> bytes_;
  Folders synced_names_;
};

class PowerCut : public FolderTest, public testing::WithParamInterface<Chunking> {
 protected:
  PowerCut() { configure({.threads = 1}); }

  // An array of three draws, which leave the last chunks half empty.
  Array watched_array() {
    create_chains(folder, {2, 3, 3}, GetParam()).write(std::array{1});
    return watch();
  }

  Array watch() {
    disk.watch(folder);
    return open_array(local_store(folder, false, disk), {.writable = true});
  }

  void after_each_cut(const std::function<void(const std::shared_ptr<Store>&)>& check) const {
    EXPECT_GT(disk.outcomes.size(), 1U);
    for (const Contents& outcome : disk.outcomes) {
      const std::shared_ptr<Store> store = memory_store();
      std::string sizes;
      for (const auto& [key, value] : outcome) {
        store->put(key, value);
        sizes += key + ": " + std::to_string(value.size()) + "\n";
      }
      SCOPED_TRACE(sizes);
      ASSERT_NO_THROW(check(store));
      if (HasFailure()) return;
    }
  }

  PowerCuts disk;
};

TEST_P(PowerCut, InAPartialWrite) {
  watched_array().write(std::array{2}, {Slice{}, 1});
  after_each_cut([](const auto& store) {
    const Array array = open_array(store);
    EXPECT_THAT(array.read<int>({Slice{}, 0}), Each(1));
    EXPECT_THAT(array.read<int>({Slice{}, 1}), Each(AnyOf(1, 2)));
    EXPECT_THAT(array.read<int>({Slice{}, 2}), Each(1));
  });
}

TEST_P(PowerCut, InAWriteOverWholeChunks) {
  watched_array().write(std::array{2});
  after_each_cut([](const auto& store) {
    EXPECT_THAT(open_array(store).template read<int>(), Each(AnyOf(1, 2)));
  });
}

TEST_P(PowerCut, InAnAppend) {
  const int two = 2;
  watched_array().append(
      {.data = &two, .dtype = DataType::of<int>(), .shape = {2, 4, 3}, .strides = {0, 0, 0}}, 1);
  after_each_cut([](const auto& store) {
    const Array array = open_array(store);
    EXPECT_THAT(array.shape()[1], AnyOf(3, 7));
    EXPECT_THAT(array.read<int>({Slice{}, Slice{0, 3}}), Each(1));
  });
}

TEST_P(PowerCut, InAChangeOfAttributes) {
  watched_array().update_attributes([](Json& attributes) { attributes.set("units", "m"); });
  after_each_cut([](const auto& store) {
    const Array array = open_array(store);
    EXPECT_THAT(array.attributes(), AnyOf(Eq(Json::object()), Eq(Json::object({{"units", "m"}}))));
    EXPECT_THAT(array.read<int>(), Each(1));
  });
}

TEST_P(PowerCut, InAStream) {
  constexpr std::int64_t kDraws = 6;
  const auto stream = [](const Array& array, std::int64_t flush_every) {
    StreamWriter writer({{"x", array}}, {.threads = 0, .grow = true, .resume = true});
    for (std::int64_t chain = 0; chain < 2; ++chain) {
      for (auto draw = writer.committed("x", {{"chain", chain}}); draw < kDraws; ++draw) {
        writer.push("x", row_of(chain, draw, 3), {{"chain", chain}});
        if (draw % flush_every == flush_every - 1) writer.flush();
      }
    }
    writer.close();
  };
  create_chains(folder, {2, 0, 3}, GetParam());
  stream(watch(), 5);
  after_each_cut([&](const auto& store) {
    const Array array = open_array(store, {.writable = true});
    const std::vector<std::int64_t> counts = committed_rows(array).rows;
    for (std::int64_t chain = 0; chain < 2; ++chain) {
      for (std::int64_t draw = 0; draw < counts[chain]; ++draw) {
        EXPECT_EQ(array.read<int>({chain, draw}), row_of(chain, draw, 3));
      }
    }
    stream(array, 1);
    EXPECT_THAT(committed_rows(array).rows, ElementsAre(kDraws, kDraws));
    EXPECT_TRUE(holds(array, {kDraws, kDraws}));
  });
}

INSTANTIATE_TEST_SUITE_P(, PowerCut,
                         testing::Values(Chunking{{2, 2, 3}}, Chunking{{1, 2, 3}},
                                         Chunking{{1, 2, 3}, Shape{2, 4, 3}}));

}  // namespace
}  // namespace blazarr
