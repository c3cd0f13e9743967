// What the tests of the stores share.
#pragma once

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "base/bytes.h"
#include "blazarr/errors.h"
#include "blazarr/runtime.h"
#include "blazarr/store.h"

namespace blazarr {

namespace fs = std::filesystem;
using Contents = std::map<std::string, std::string>;
using Names = std::set<std::string>;

// Gives each test an empty folder, and the settings as they were.
class FolderTest : public testing::Test {
 protected:
  FolderTest() {
    std::string pattern = fs::temp_directory_path() / "blazarr-XXXXXX";
    EXPECT_NE(mkdtemp(pattern.data()), nullptr);
    folder = fs::canonical(pattern);
    configure({.durable = false, .locking = true});
  }

  ~FolderTest() override {
    configure(settings_);
    fs::remove_all(folder);
  }

  // The paths of all files below the folder.
  Names files() const {
    Names names;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      if (!entry.is_directory()) names.insert(entry.path().lexically_relative(folder));
    }
    return names;
  }

  fs::path folder;

 private:
  Settings settings_ = settings();
};

inline void write_file(const fs::path& path, std::string_view text) {
  fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << text;
}

inline std::string read_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline std::string read_part(const Snapshot& snapshot, std::uint64_t offset, std::size_t size) {
  std::string text(size, '?');
  const ReadRequest request = {offset, std::as_writable_bytes(std::span(text))};
  EXPECT_TRUE(snapshot.read({&request, 1}));
  return text;
}

inline std::string read_all(const Snapshot& snapshot) {
  return read_part(snapshot, 0, snapshot.size());
}

inline Contents contents(Store& store, const std::string& folder = "") {
  Contents found;
  store.list(folder, [&](std::string_view key) {
    const std::string name(key);
    found[name] = store.get(folder.empty() ? name : folder + "/" + name).value();
  });
  return found;
}

// Each key's value, or "absent".
inline std::vector<std::string> get_each(Store& store, const std::vector<std::string>& keys) {
  std::vector<std::string> values(keys.size());
  store.open_each(keys, [&](std::size_t i, const Snapshot* snapshot) {
    values.at(i) += snapshot ? read_all(*snapshot) : "absent";
  });
  return values;
}

// Adds 1 to the number under `key`, `times` times.
inline void count_up(Store& store, std::string_view key, int times) {
  while (times > 0) {
    const auto transaction = store.begin(key);
    const auto old = transaction->current();
    transaction->append(bytes_of(std::to_string(old ? std::stoi(read_all(*old)) + 1 : 1)));
    if (transaction->commit()) --times;
  }
}

// Runs `work` in a forked child.
inline pid_t start_child(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child != 0) return child;
  EXPECT_NO_THROW(work());
  _exit(testing::Test::HasFailure() ? 1 : 0);
}

inline bool succeeded(pid_t child) {
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

// Matches a callable that throws a `StoreError` with this code and these words.
inline auto fails_with(int code, const std::string& words = "") {
  return testing::Throws<StoreError>(
      testing::AllOf(testing::Property(&StoreError::code, code),
                     testing::Property(&StoreError::what, testing::HasSubstr(words))));
}

}  // namespace blazarr
