// Preloaded, it adds 2 ms to each open of a path below SLOW_DISK_FOLDER, and to the first read of
// that file, as a cluster's file system does.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <string_view>

namespace {

constexpr int kDelayMicroseconds = 2000;

struct Descriptor {
  std::atomic<bool> is_slow;
  std::atomic<bool> is_unread;
};

std::array<Descriptor, 1U << 16U> descriptors;

Descriptor& state_of(int file) { return descriptors[file % descriptors.size()]; }

template <class Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

int slow_open(int folder, const char* path, int flags, mode_t mode) {
  static const char* const kFolder = std::getenv("SLOW_DISK_FOLDER");
  static auto* const kOpen = next<int(int, const char*, int, ...)>("openat");
  const bool is_slow = std::string_view(path).starts_with(kFolder) ||
                       (path[0] != '/' && folder >= 0 && state_of(folder).is_slow);
  if (is_slow) usleep(kDelayMicroseconds);
  const int file = kOpen(folder, path, flags, mode);
  if (file >= 0) state_of(file).is_slow = state_of(file).is_unread = is_slow;
  return file;
}

mode_t mode_of(va_list arguments) { return va_arg(arguments, mode_t); }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" {

int openat(int folder, const char* path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = mode_of(arguments);
  va_end(arguments);
  return slow_open(folder, path, flags, mode);
}

int open(const char* path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = mode_of(arguments);
  va_end(arguments);
  return slow_open(AT_FDCWD, path, flags, mode);
}

ssize_t pread(int file, void* into, size_t size, off_t offset) {
  static auto* const kRead = next<ssize_t(int, void*, size_t, off_t)>("pread");
  if (state_of(file).is_unread.exchange(false)) usleep(kDelayMicroseconds);
  return kRead(file, into, size, offset);
}

// Such file systems cannot tell whether a read would wait.
ssize_t preadv2(int file, const iovec* buffers, int count, off_t offset, int flags) {
  static auto* const kRead = next<ssize_t(int, const iovec*, int, off_t, int)>("preadv2");
  if (!state_of(file).is_slow) return kRead(file, buffers, count, offset, flags);
  errno = EOPNOTSUPP;
  return -1;
}

[[gnu::alias("open")]] int open64(const char* path, int flags, ...);
[[gnu::alias("openat")]] int openat64(int folder, const char* path, int flags, ...);
[[gnu::alias("pread")]] ssize_t pread64(int file, void* into, size_t size, off_t offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
