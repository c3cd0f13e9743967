// Every system call that the stores make. Tests derive from it to inject faults.
#pragma once

#include <sys/stat.h>

#include <cstdint>

#include "blazarr/common.h"

namespace blazarr {

using FileStatus = struct stat;

// Each member is the system call that it is named for, but returns a failure as minus its errno.
// A `folder` is a descriptor that a relative `path` starts from, or `AT_FDCWD`.
class FileSystem {
 public:
  using Result = std::int64_t;

  virtual ~FileSystem() = default;

  // The operating system's.
  static FileSystem& native();

  virtual Result open(int folder, const char* path, int flags, mode_t mode);
  virtual Result close(int file);
  // Reports the write errors that a network file system holds back until a close, but keeps the
  // file open and locked.
  virtual Result flush(int file);
  virtual Result fsync(int file);
  // Starts writing `range` to the disk, and does not wait.
  virtual Result sync_file_range(int file, ByteRange range);
  virtual Result fstat(int file, FileStatus& status);
  virtual Result fstatat(int folder, const char* path, FileStatus& status, int flags);
  virtual Result pread(int file, MutableByteSpan into, std::uint64_t offset);
  // Stops where it would have to wait for the disk.
  virtual Result pread_nowait(int file, MutableByteSpan into, std::uint64_t offset);
  virtual Result readahead(int file, ByteRange range);
  virtual Result pwrite(int file, ByteSpan bytes, std::uint64_t offset);
  // Gives the file blocks for `range`, and leaves its size.
  virtual Result fallocate(int file, ByteRange range);
  // Returns the type of the file system.
  virtual Result fstatfs(int file);
  virtual Result ftruncate(int file, std::uint64_t size);
  virtual Result fchmod(int file, mode_t mode);
  // Sets an open-file-description lock on the whole file, `F_WRLCK` or `F_UNLCK`. Never waits.
  virtual Result set_lock(int file, int type);
  virtual Result rename(const char* from, const char* to);
  virtual Result unlink(const char* path);
  virtual Result mkdir(const char* path);
  virtual Result rmdir(const char* path);
  virtual Result getdents(int folder, MutableByteSpan into);
};

}  // namespace blazarr
