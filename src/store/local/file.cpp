#include "store/local/file.h"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>
#include <thread>

#include "base/arithmetic.h"
#include "blazarr/errors.h"
#include "runtime/blocking_call.h"
#include "runtime/parallel.h"
#include "store/local/read_ahead.h"

namespace blazarr {
namespace {

// The most that one system call moves, so that an interrupt is soon noticed.
constexpr std::size_t kMaxTransfer = 64 * kMiB;

template <class Span>
Span next_transfer(Span rest) {
  return rest.first(std::min(rest.size(), kMaxTransfer));
}

// Fills as much of the start of `into` as the page cache has, and returns how much. An error is
// left for the ordinary read to report.
std::size_t read_cached(FileSystem& system, int descriptor, std::uint64_t offset,
                        MutableByteSpan into) {
  const FileSystem::Result count = system.pread_nowait(descriptor, into, offset);
  if (count < 0 && count != -EAGAIN) {
    ReadAhead::give_up();
  } else if (count < std::ssize(into)) {
    ReadAhead::before_wait();
  }
  return std::max<FileSystem::Result>(count, 0);
}

}  // namespace

void FileContext::fail(int code, std::string cause) const {
  throw StoreError(code, std::move(cause), store, key);
}

void FileContext::fail_to(std::string_view action, FileSystem::Result result) const {
  const int code = static_cast<int>(-result);
  fail(code, fmt::format("cannot {}: {}", action, std::generic_category().message(code)));
}

FileStatus File::status() const {
  FileStatus status;
  context_->check("examine the file", context_->call(&FileSystem::fstat, descriptor_, status));
  return status;
}

bool File::read(std::uint64_t offset, MutableByteSpan into) const {
  const BlockingCall blocking(into.size());
  if (ReadAhead::is_wanted()) {
    const std::size_t count =
        read_cached(*context_->system, descriptor_, offset, next_transfer(into));
    offset += count;
    into = into.subspan(count);
  }
  while (!into.empty()) {
    const FileSystem::Result count =
        context_->call(&FileSystem::pread, descriptor_, next_transfer(into), offset);
    if (count == -ESTALE) return false;
    if (context_->check("read the file", count) == 0) {
      context_->fail(EIO, "the file shrank while it was being read");
    }
    offset += count;
    into = into.subspan(count);
    if (!into.empty()) checkpoint();
  }
  return true;
}

void File::prefetch(ByteRange range) const {
  // The kernel ignores what goes beyond the device's largest request.
  constexpr std::uint64_t kStep = 512 * kKiB;
  for (std::uint64_t at = range.offset; at < range.end(); at += kStep) {
    context_->system->readahead(descriptor_,
                                {.offset = at, .size = std::min(kStep, range.end() - at)});
  }
}

void File::write(std::uint64_t offset, ByteSpan bytes) const {
  while (!bytes.empty()) {
    const FileSystem::Result count =
        context_->call(&FileSystem::pwrite, descriptor_, next_transfer(bytes), offset);
    context_->check("write the file", count == 0 ? -EIO : count);
    offset += count;
    bytes = bytes.subspan(count);
    if (!bytes.empty()) checkpoint();
  }
}

void File::close() {
  // Linux frees the descriptor whatever the result, so the call is never repeated.
  const FileSystem::Result result = context_->system->close(release());
  if (result != -EINTR) context_->check("close the file", result);
}

void Backoff::wait() {
  checkpoint();
  std::this_thread::sleep_for(delay_);
  delay_ = std::min(2 * delay_, std::chrono::microseconds(4000));
}

FileSystem::Result open_nonblocking(const FileContext& context, int folder, const char* path,
                                    int flags, mode_t mode) {
  flags |= O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  for (Backoff backoff;; backoff.wait()) {
    const FileSystem::Result result = context.call(&FileSystem::open, folder, path, flags, mode);
    // A regular file gives EAGAIN only while a file server is giving up its lease on the file.
    if (result != -EAGAIN) return result;
  }
}

void require_regular_file(const FileContext& context, const FileStatus& status,
                          std::string_view what) {
  if (S_ISREG(status.st_mode)) return;
  if (S_ISDIR(status.st_mode))
    context.fail(EISDIR, fmt::format("a folder is in place of {}", what));
  context.fail(EINVAL, fmt::format("a pipe, socket or device is in place of {}", what));
}

}  // namespace blazarr
