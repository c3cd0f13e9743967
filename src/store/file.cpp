#include "store/file.h"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>
#include <thread>

#include "base/arithmetic.h"
#include "blazarr/errors.h"
#include "runtime/parallel.h"

namespace blazarr {
namespace {

// The most that one system call moves, so that an interrupt is soon noticed.
constexpr std::size_t kMaxTransfer = 64 * kMiB;

template <class Span>
Span next_transfer(Span rest) {
  return rest.first(std::min(rest.size(), kMaxTransfer));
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

void require_regular_file(const FileContext& context, const FileStatus& status,
                          std::string_view what) {
  if (S_ISREG(status.st_mode)) return;
  if (S_ISDIR(status.st_mode))
    context.fail(EISDIR, fmt::format("a folder is in place of {}", what));
  context.fail(EINVAL, fmt::format("a pipe, socket or device is in place of {}", what));
}

}  // namespace blazarr
