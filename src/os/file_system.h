// Every system call that the stores make. Tests derive from it to inject faults.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "blazarr/common.h"
#include "os/mount.h"

namespace blazarr {

using FileStatus = struct stat;

// Each member is the system call that it is named for, but returns a failure as minus its errno.
// A `folder` is a descriptor that a relative `path` starts from, or `AT_FDCWD`.
class FileSystem {
 public:
  using Result = std::int64_t;

  virtual ~FileSystem() = default;

  // The real file system.
  static FileSystem& native();

  virtual Result open(int folder, const char* path, int flags, mode_t mode);
  virtual Result close(int file);
  // Reports the write errors that a network file system holds back until a close, but keeps the
  // file open.
  virtual Result flush(int file);
  virtual Result fsync(int file);
  virtual Result syncfs(int file);
  // Starts writing `range` to the disk, and does not wait.
  virtual Result sync_file_range(int file, ByteRange range);
  virtual Result fstat(int file, FileStatus& status);
  virtual Result fstatat(int folder, const char* path, FileStatus& status, int flags);
  virtual Result pread(int file, MutableByteSpan into, std::uint64_t offset);
  // Reads only as far as it can without waiting for the disk.
  virtual Result pread_nowait(int file, MutableByteSpan into, std::uint64_t offset);
  virtual Result readahead(int file, ByteRange range);
  virtual Result pwrite(int file, ByteSpan bytes, std::uint64_t offset);
  // Allocates blocks for `range`, and does not change the file's size.
  virtual Result fallocate(int file, ByteRange range);
  // Returns the type of the file system.
  virtual Result fstatfs(int file);
  virtual Result ftruncate(int file, std::uint64_t size);
  virtual Result fchmod(int file, mode_t mode);
  virtual Result set_group(int file, gid_t group);
  // Sets an open-file-description lock on the whole file. Never waits.
  virtual Result set_lock(int file, int type);
  // Sets the times to now.
  virtual Result touch(const char* path);
  virtual Result link(const char* from, const char* to);
  // Gives an open file a name. Fails with ENOENT if the file had names and has lost them all.
  virtual Result link_file(int file, const char* to);
  virtual Result rename(const char* from, const char* to);
  virtual Result unlink(const char* path);
  virtual Result mkdir(const char* path);
  virtual Result rmdir(const char* path);
  virtual Result getdents(int folder, MutableByteSpan into);

  virtual std::chrono::steady_clock::time_point now();
  // Equal for two processes exactly if they share a machine and PID namespace, so that each can
  // check the other's process id.
  virtual std::uint64_t machine_id();

  // Describes the file system of the file with that `status`. The file is at `path` or, if that is
  // null, open as `file`. Answers are cached for a few seconds.
  Mount mount_of(const FileStatus& status, int file, const char* path = nullptr);

  // When the claim that last timed out was last touched. A killed job leaves many claims, and it is
  // enough to wait for one: the others that were last touched then have been quiet for as long.
  std::atomic<std::chrono::system_clock::time_point> latest_abandoned_claim;

 private:
  // Each entry is a hash of a device number and the time, with a `Mount::Kind` in the lowest byte.
  std::array<std::atomic<std::uint64_t>, 16> known_mounts_ = {};
};

}  // namespace blazarr
