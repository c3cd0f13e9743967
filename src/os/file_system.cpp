#include "os/file_system.h"

#include <fmt/format.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <sys/syscall.h>
#include <cerrno>
#include <cstdio>
#include <fstream>
#include <random>

#include "base/hash.h"
#include "os/fork.h"
#include "os/process.h"

namespace blazarr {
namespace {

using Result = FileSystem::Result;

Result result_of(Result returned) { return returned < 0 ? -errno : returned; }

// The identity of this machine and PID namespace. A child may be forked into another namespace.
struct Machine {
  Machine() {
    std::string boot;
    FileStatus processes;
    if (!(std::ifstream("/proc/sys/kernel/random/boot_id") >> boot) ||
        ::stat("/proc/self/ns/pid", &processes) < 0) {
      id = hash_of({std::random_device()(), std::random_device()()});
      return;
    }
    id = hash_of({std::hash<std::string>()(boot + host_name()), processes.st_ino});
  }

  std::uint64_t id = 0;
};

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

Result FileSystem::syncfs(int file) { return result_of(::syncfs(file)); }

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

Result FileSystem::set_group(int file, gid_t group) {
  return result_of(::fchown(file, static_cast<uid_t>(-1), group));
}

Result FileSystem::set_lock(int file, int type) {
  struct flock lock = {};
  lock.l_type = static_cast<decltype(lock.l_type)>(type);
  lock.l_whence = SEEK_SET;
  return result_of(::fcntl(file, F_OFD_SETLK, &lock));
}

Result FileSystem::touch(const char* path) {
  return result_of(::utimensat(AT_FDCWD, path, nullptr, AT_SYMLINK_NOFOLLOW));
}

Result FileSystem::link(const char* from, const char* to) { return result_of(::link(from, to)); }

Result FileSystem::link_file(int file, const char* to) {
  // Before Linux 6.10, only root may use `AT_EMPTY_PATH`, which is quicker than a path in /proc.
  static constinit std::atomic<bool> needs_proc;
  if (!needs_proc.load(std::memory_order_relaxed)) {
    const Result result = result_of(::linkat(file, "", AT_FDCWD, to, AT_EMPTY_PATH));
    if (result != -ENOENT) return result;
  }
  const std::string from = fmt::format("/proc/self/fd/{}", file);
  const Result result =
      result_of(::linkat(AT_FDCWD, from.c_str(), AT_FDCWD, to, AT_SYMLINK_FOLLOW));
  if (result == 0 && !needs_proc.load(std::memory_order_relaxed)) needs_proc = true;
  return result;
}

Result FileSystem::rename(const char* from, const char* to) {
  return result_of(::rename(from, to));
}

Result FileSystem::unlink(const char* path) { return result_of(::unlink(path)); }

Result FileSystem::mkdir(const char* path) { return result_of(::mkdir(path, 0777)); }

Result FileSystem::rmdir(const char* path) { return result_of(::rmdir(path)); }

Result FileSystem::getdents(int folder, MutableByteSpan into) {
  // glibc has a function for this only since 2.30.
  return result_of(::syscall(SYS_getdents64, folder, into.data(), into.size()));
}

std::chrono::steady_clock::time_point FileSystem::now() { return std::chrono::steady_clock::now(); }

std::uint64_t FileSystem::machine_id() { return per_process<Machine>().id; }

Mount FileSystem::mount_of(const FileStatus& status, int file, const char* path) {
  // Answers expire, because a new file system may get the device number of one that was unmounted.
  constexpr std::time_t kSecondsKnown = 8;
  constexpr std::uint64_t kKindBits = 0xFF;
  const std::uint64_t period = std::time(nullptr) / kSecondsKnown;
  const std::uint64_t tag = hash_of({status.st_dev, period}) & ~kKindBits;
  std::atomic<std::uint64_t>& slot = known_mounts_[hash_of({status.st_dev}) % known_mounts_.size()];
  if (const std::uint64_t known = slot.load(std::memory_order_relaxed);
      (known & ~kKindBits) == tag) {
    return Mount(static_cast<Mount::Kind>(known & kKindBits));
  }
  const Result opened = path == nullptr ? file : open(AT_FDCWD, path, O_PATH | O_CLOEXEC, 0);
  const Result type = opened < 0 ? opened : fstatfs(static_cast<int>(opened));
  if (path != nullptr && opened >= 0) close(static_cast<int>(opened));
  const Mount mount = Mount::of_type(type);
  if (type >= 0) slot = tag | static_cast<std::uint64_t>(mount.kind());
  return mount;
}

}  // namespace blazarr
