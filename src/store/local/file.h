// Open files, with whole reads and writes, and failures as exceptions.
#pragma once

#include <cerrno>
#include <chrono>
#include <string>
#include <string_view>
#include <utility>

#include "os/file_system.h"

namespace blazarr {

// The file system to use, and what errors call the thing being worked on. It owns nothing.
struct FileContext {
  FileSystem* system;
  std::string_view store;
  std::string_view key;

  // Throws `StoreError`.
  [[noreturn]] void fail(int code, std::string cause) const;
  // As `fail`, with the cause "cannot <action>: <what the system says of `result`>".
  [[noreturn]] void fail_to(std::string_view action, FileSystem::Result result) const;

  // Makes a system call, again if a signal interrupts it.
  template <class... Parameters, class... Arguments>
  FileSystem::Result call(FileSystem::Result (FileSystem::*member)(Parameters...),
                          Arguments&&... arguments) const {
    while (true) {
      const FileSystem::Result result = (system->*member)(arguments...);
      if (result != -EINTR) return result;
    }
  }

  FileSystem::Result stat(const std::string& path, FileStatus& status) const {
    return call(&FileSystem::fstatat, AT_FDCWD, path.c_str(), status, 0);
  }
  FileSystem::Result lstat(const std::string& path, FileStatus& status) const {
    return call(&FileSystem::fstatat, AT_FDCWD, path.c_str(), status, AT_SYMLINK_NOFOLLOW);
  }

  FileSystem::Result check(std::string_view action, FileSystem::Result result) const {
    if (result < 0) fail_to(action, result);
    return result;
  }
};

// Owns a descriptor. Its context must outlive it.
class File {
 public:
  File() = default;
  File(const FileContext& context, FileSystem::Result descriptor)
      : context_(&context), descriptor_(static_cast<int>(descriptor)) {}
  File(File&& other) noexcept
      : context_(other.context_), descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File() {
    if (*this) context_->system->close(descriptor_);
  }

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }

  FileStatus status() const;
  Mount mount(const FileStatus& status) const {
    return context_->system->mount_of(status, descriptor_);
  }
  // False if a network file system no longer has the file.
  [[nodiscard]] bool read(std::uint64_t offset, MutableByteSpan into) const;
  // Has the kernel start to fetch `range`. It is only a hint, so it never fails.
  void prefetch(ByteRange range) const;
  void write(std::uint64_t offset, ByteSpan bytes) const;
  // Unlike the destructor, reports a failure.
  void close();

 private:
  const FileContext* context_ = nullptr;
  int descriptor_ = -1;
};

// Sleeps longer each time. Unlike a blocking lock, it lets the call be interrupted.
class Backoff {
 public:
  void wait();

 private:
  std::chrono::microseconds delay_{20};
};

// Whether a call failed because its path is absent. NFS may report a path that another process has
// removed as a stale handle.
inline bool is_gone(FileSystem::Result result) { return result == -ENOENT || result == -ESTALE; }

// Whether `link` failed because the file system has no hard links, or none across folders.
inline bool means_no_links(FileSystem::Result result) {
  return result == -EPERM || result == -ENOSYS || result == -EOPNOTSUPP || result == -EXDEV ||
         result == -EMLINK || result == -EACCES;
}

// Whether `fsync` failed because the file system lacks it, as some FUSE mounts do.
inline bool means_no_fsync(FileSystem::Result result) {
  return result == -ENOSYS || result == -EINVAL || result == -EOPNOTSUPP;
}

inline std::chrono::system_clock::time_point to_time_point(const timespec& time) {
  return std::chrono::system_clock::time_point(std::chrono::seconds(time.tv_sec) +
                                               std::chrono::nanoseconds(time.tv_nsec));
}

// Opens a file so that a pipe in its place cannot block. Returns a descriptor, or minus an errno.
FileSystem::Result open_nonblocking(const FileContext& context, int folder, const char* path,
                                    int flags, mode_t mode = 0);

// Likewise opens one of a writer's work files. A link in its place is refused, since it would lead
// the write elsewhere.
inline FileSystem::Result open_work_file(const FileContext& context, const std::string& path,
                                         int flags, mode_t mode = 0666) {
  return open_nonblocking(context, AT_FDCWD, path.c_str(), flags | O_NOFOLLOW, mode);
}

// Throws unless `status` is that of a regular file. `what` names the file in the error.
void require_regular_file(const FileContext& context, const FileStatus& status,
                          std::string_view what);

}  // namespace blazarr
