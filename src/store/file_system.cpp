#include "store/file_system.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace blazarr {
namespace {

using Result = FileSystem::Result;

Result result_of(Result returned) { return returned < 0 ? -errno : returned; }

}  // namespace

FileSystem& FileSystem::native() {
  // Never destroyed: background work may outlast the static objects.
  static auto* const instance = new FileSystem;
  return *instance;
}

Result FileSystem::open(int folder, const char* path, int flags, mode_t mode) {
  return result_of(::openat(folder, path, flags, mode));
}

Result FileSystem::close(int file) { return result_of(::close(file)); }

Result FileSystem::flush(int file) {
  const int copy = ::fcntl(file, F_DUPFD_CLOEXEC, 0);
  return result_of(copy < 0 ? copy : ::close(copy));
}

Result FileSystem::fsync(int file) { return result_of(::fsync(file)); }

Result FileSystem::sync_file_range(int file, ByteRange range) {
  return result_of(::sync_file_range(file, static_cast<off_t>(range.offset),
                                     static_cast<off_t>(range.size), SYNC_FILE_RANGE_WRITE));
}

Result FileSystem::fstat(int file, FileStatus& status) { return result_of(::fstat(file, &status)); }

Result FileSystem::fstatat(int folder, const char* path, FileStatus& status, int flags) {
  return result_of(::fstatat(folder, path, &status, flags));
}

Result FileSystem::pread(int file, MutableByteSpan into, std::uint64_t offset) {
  return result_of(::pread(file, into.data(), into.size(), static_cast<off_t>(offset)));
}

Result FileSystem::pread_nowait(int file, MutableByteSpan into, std::uint64_t offset) {
  const iovec buffer = {.iov_base = into.data(), .iov_len = into.size()};
  return result_of(::preadv2(file, &buffer, 1, static_cast<off_t>(offset), RWF_NOWAIT));
}

Result FileSystem::readahead(int file, ByteRange range) {
  return result_of(::readahead(file, static_cast<off_t>(range.offset), range.size));
}

Result FileSystem::pwrite(int file, ByteSpan bytes, std::uint64_t offset) {
  return result_of(::pwrite(file, bytes.data(), bytes.size(), static_cast<off_t>(offset)));
}

Result FileSystem::fallocate(int file, ByteRange range) {
  return result_of(::fallocate(file, FALLOC_FL_KEEP_SIZE, static_cast<off_t>(range.offset),
                               static_cast<off_t>(range.size)));
}

Result FileSystem::fstatfs(int file) {
  struct statfs status = {};
  return ::fstatfs(file, &status) < 0 ? -errno : status.f_type;
}

Result FileSystem::ftruncate(int file, std::uint64_t size) {
  return result_of(::ftruncate(file, static_cast<off_t>(size)));
}

Result FileSystem::fchmod(int file, mode_t mode) { return result_of(::fchmod(file, mode)); }

Result FileSystem::set_lock(int file, int type) {
  struct flock lock = {};
  lock.l_type = static_cast<decltype(lock.l_type)>(type);
  lock.l_whence = SEEK_SET;
  return result_of(::fcntl(file, F_OFD_SETLK, &lock));
}

Result FileSystem::rename(const char* from, const char* to) {
  return result_of(::rename(from, to));
}

Result FileSystem::unlink(const char* path) { return result_of(::unlink(path)); }

Result FileSystem::mkdir(const char* path) { return result_of(::mkdir(path, 0777)); }

Result FileSystem::rmdir(const char* path) { return result_of(::rmdir(path)); }

Result FileSystem::getdents(int folder, MutableByteSpan into) {
  return result_of(::getdents64(folder, into.data(), into.size()));
}

}  // namespace blazarr
