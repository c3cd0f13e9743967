// A file system that records the stores' system calls, and makes them fail.
#pragma once

#include <gtest/gtest.h>
#include <linux/magic.h>

#include <cerrno>
#include <functional>
#include <string>
#include <vector>

#include "blazarr/errors.h"
#include "os/file_system.h"

namespace blazarr {

// Records each system call, and lets a test replace its result. Not thread-safe.
class SpyFileSystem final : public FileSystem {
 public:
  // Called before each system call. Returns minus an errno to fail the call, or 0 to let it run.
  std::function<Result(const std::string& call)> before = [](const std::string&) { return 0; };
  std::size_t max_transfer = SIZE_MAX;
  std::vector<std::string> calls;
  int open_files = 0;
  // What `fstatfs` gives.
  Result magic = TMPFS_MAGIC;

  // Fails the call that comes after `skipped` more, and no other.
  void fail_call(std::size_t skipped, int code) {
    calls.clear();
    before = [=, this](const std::string&) { return calls.size() == skipped + 1 ? -code : 0; };
  }

  void fail_every(const std::string& name, int code) {
    before = [=](const std::string& call) { return call == name ? -code : 0; };
  }

  void heal() { fail_every("", 0); }

  Result open(int folder, const char* path, int flags, mode_t mode) override {
    const Result result = spy("open", [&] { return FileSystem::open(folder, path, flags, mode); });
    open_files += result >= 0 ? 1 : 0;
    return result;
  }
  Result close(int file) override {
    --open_files;
    const Result result = FileSystem::close(file);  // even a close that fails frees the descriptor
    return spy("close", [&] { return result; });
  }
  Result pread(int file, MutableByteSpan into, std::uint64_t offset) override {
    return spy("pread", [&] { return FileSystem::pread(file, shortened(into), offset); });
  }
  Result pread_nowait(int file, MutableByteSpan into, std::uint64_t offset) override {
    // The page cache holds whole pages.
    into = into.first(std::min(into.size(), max_transfer / 4096 * 4096));
    return spy("pread_nowait", [&] {
      return into.empty() ? -EAGAIN : FileSystem::pread_nowait(file, into, offset);
    });
  }
  Result pwrite(int file, ByteSpan bytes, std::uint64_t offset) override {
    return spy("pwrite", [&] { return FileSystem::pwrite(file, shortened(bytes), offset); });
  }
  Result fsync(int /*file*/) override {
    return spy("fsync", [] { return 0; });  // no test can tell, and the disk is slow
  }
  Result syncfs(int /*file*/) override {
    return spy("syncfs", [] { return 0; });
  }
  Result fstatfs(int /*file*/) override {
    return magic;  // not noted, since the answer is remembered for a while
  }

#define BLAZARR_SPY_ON(name, parameters, arguments)                \
  Result name parameters override {                                \
    return spy(#name, [&] { return FileSystem::name arguments; }); \
  }
  BLAZARR_SPY_ON(readahead, (int file, ByteRange range), (file, range))
  BLAZARR_SPY_ON(fallocate, (int file, ByteRange range), (file, range))
  BLAZARR_SPY_ON(flush, (int file), (file))
  BLAZARR_SPY_ON(sync_file_range, (int file, ByteRange range), (file, range))
  BLAZARR_SPY_ON(fstat, (int file, FileStatus& status), (file, status))
  BLAZARR_SPY_ON(fstatat, (int folder, const char* path, FileStatus& status, int flags),
                 (folder, path, status, flags))
  BLAZARR_SPY_ON(ftruncate, (int file, std::uint64_t size), (file, size))
  BLAZARR_SPY_ON(fchmod, (int file, mode_t mode), (file, mode))
  BLAZARR_SPY_ON(set_lock, (int file, int type), (file, type))
  BLAZARR_SPY_ON(link, (const char* from, const char* to), (from, to))
  BLAZARR_SPY_ON(link_file, (int file, const char* to), (file, to))
  BLAZARR_SPY_ON(rename, (const char* from, const char* to), (from, to))
  BLAZARR_SPY_ON(unlink, (const char* path), (path))
  BLAZARR_SPY_ON(mkdir, (const char* path), (path))
  BLAZARR_SPY_ON(rmdir, (const char* path), (path))
  BLAZARR_SPY_ON(getdents, (int folder, MutableByteSpan into), (folder, into))
#undef BLAZARR_SPY_ON

 private:
  template <class Span>
  Span shortened(Span bytes) const {
    return bytes.first(std::min(bytes.size(), max_transfer));
  }

  Result spy(const std::string& name, const std::function<Result()>& call) {
    calls.push_back(name);
    const Result fault = before(name);
    return fault < 0 ? fault : call();
  }
};

// Calls `attempt` with the first system call failing, then with the second, and so on until it
// makes too few. `prepare` comes before each attempt, and `check(whether it threw)` after.
inline void fail_each_call(SpyFileSystem& system, int code, const std::function<void()>& prepare,
                           const std::function<void()>& attempt,
                           const std::function<void(bool)>& check) {
  for (std::size_t skipped = 0;; ++skipped) {
    prepare();
    system.fail_call(skipped, code);
    bool threw = false;
    try {
      attempt();
    } catch (const StoreError& error) {
      threw = true;
      EXPECT_EQ(error.code(), code);
      EXPECT_NE(error.store(), "");
    }
    system.heal();
    const bool injected = system.calls.size() > skipped;
    SCOPED_TRACE("call " + std::to_string(skipped) + " of " + testing::PrintToString(system.calls));
    EXPECT_FALSE(threw && code == EINTR);
    check(threw);
    if (!injected) return;
  }
}

}  // namespace blazarr
