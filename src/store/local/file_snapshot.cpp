#include "store/local/file_snapshot.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "base/hash.h"
#include "runtime/blocking_call.h"
#include "store/contract.h"
#include "store/key.h"
#include "store/local/folder.h"
#include "store/local/work_files.h"

namespace blazarr {
namespace {

using Result = FileSystem::Result;
using std::chrono::system_clock;

// How far the clocks of a cluster are taken to differ at most.
constexpr std::chrono::seconds kClockSkew{60};

// Empty if the system says that the file is absent.
File open_if_found(const FileContext& context, int folder, const char* path) {
  // Links are followed in a second try, so that ENOENT from the first proves the name absent.
  Result result = open_nonblocking(context, folder, path, O_RDONLY | O_NOFOLLOW);
  if (result == -ELOOP) {
    result = open_nonblocking(context, folder, path, O_RDONLY);
    if (result == -ENOENT) refuse_dangling_link(context, KeyPath(context).path());
  }
  return result == -ENOENT ? File() : File(context, context.check("open the file", result));
}

// Called when `path` was not found. If the file system may have answered from its cache, refreshes
// the cache and returns true: the caller should then try again.
bool refresh_cached_absence(const FileContext& context, const std::string& path) {
  if (refuse_dangling_link(context, std::string(parent_of(path))).is_coherent()) return false;
  refresh_absent_names(context, path);
  // If a reader on the writer's machine has the old file open, NFS replaces it in two steps,
  // between which the key is absent.
  constexpr std::chrono::milliseconds kBetweenSteps{50};
  FileStatus claim;
  if (context.lstat(with_suffix(path, kClaimSuffix), claim) == 0) {
    std::this_thread::sleep_for(kBetweenSteps);
    refresh_absent_names(context, path);
  }
  return true;
}

std::uint64_t version_of(const FileStatus& status) {
  const auto count = [](const timespec& time) -> std::uint64_t {
    return to_time_point(time).time_since_epoch().count();
  };
  return hash_of({status.st_dev, status.st_ino, static_cast<std::uint64_t>(status.st_size),
                  count(status.st_mtim), count(status.st_ctim)});
}

}  // namespace

KeyPath::KeyPath(const FileContext& context) : context_(context) {
  path_.reserve(context.store.size() + 1 + context.key.size());
  path_.append(context.store);
  if (!context.key.empty()) path_.append(1, '/').append(context.key);
  const std::string_view path = path_;
  context_.store = path.substr(0, context.store.size());
  context_.key = path.substr(path.size() - context.key.size());
}

File open_for_reading(const FileContext& context, int folder, const char* path) {
  // A file server may drop the file between the lookup and the open, time after time.
  constexpr int kMaxTries = 100;
  const BlockingCall blocking;
  for (int tries = 1;; ++tries) {
    try {
      File file = open_if_found(context, folder, path);
      if (file || folder != AT_FDCWD || !refresh_cached_absence(context, path)) return file;
      return open_if_found(context, folder, path);
    } catch (const StoreError& error) {
      if (error.code() != ESTALE || tries == kMaxTries) throw;
    }
  }
}

std::optional<FileStatus> cached_status_of(const KeyPath& key) {
  FileStatus status;
  const Result result = key.context().lstat(key.path(), status);
  if (is_gone(result)) return std::nullopt;
  key.context().check("examine the path", result);
  return status;
}

std::optional<FileStatus> status_of(const KeyPath& key) {
  std::optional<FileStatus> status = cached_status_of(key);
  if (status || !refresh_cached_absence(key.context(), key.path())) return status;
  return cached_status_of(key);
}

// Inode numbers are reused, and file times move in ticks of some milliseconds or of seconds. So
// only a file that is older than a tick can be told from its successor.
std::uint64_t settled_version(const FileStatus& status, Mount mount) {
  const std::chrono::milliseconds tick(status.st_ctim.tv_nsec == 0 ? 2000 : 20);
  const auto age = system_clock::now() - to_time_point(status.st_ctim);
  return age > (mount.is_local() ? tick : kClockSkew) ? version_of(status) : 0;
}

FileSnapshot::FileSnapshot(const FileContext& context, File file)
    : file_(std::move(file)), status_(file_.status()), mount_(file_.mount(status_)) {
  require_regular_file(context, status_, "the file");
}

auto FileSnapshot::times() const -> std::optional<Times> {
  if (mount_.is_local()) return std::nullopt;
  return Times{.written = to_time_point(status_.st_ctim),
               .opened = system_clock::now() - kClockSkew};
}

bool FileSnapshot::read(std::span<const ReadRequest> requests) const {
  return std::ranges::all_of(requests, [&](const ReadRequest& request) {
    check_within(request, size());
    return file_.read(request.offset, request.into);
  });
}

std::shared_ptr<const KeptFile> KeptFile::open(const FileContext& context) {
  return open_by(context, open_for_reading);
}

std::shared_ptr<KeptFile> KeptFile::open_under_claim(const FileContext& context) {
  return open_by(context, open_if_found);
}

std::shared_ptr<KeptFile> KeptFile::open_by(const FileContext& context, Open open) {
  auto kept = std::make_shared<KeptFile>(context);
  const FileContext& own = kept->key_.context();
  File file = open(own, AT_FDCWD, kept->key_.path().c_str());
  if (!file) return nullptr;
  const FileSnapshot& opened = kept->file_.emplace(own, std::move(file));
  kept->size_ = opened.size();
  kept->version_ = settled_version(opened.status(), opened.mount());
  if (kept->version_ == 0) kept->version_ = unique_number();
  return kept;
}

// In the form of Rust's object_store, which Icechunk's references to local files record.
std::string KeptFile::etag() const {
  const FileStatus& status = file().status();
  return fmt::format("{:x}-{:x}-{:x}", status.st_ino,
                     status.st_mtim.tv_sec * 1'000'000 + status.st_mtim.tv_nsec / 1000, size_);
}

// The open descriptor keeps its inode number from being reused. The size and times notice other
// programs, which may write in place.
bool KeptFile::is_current() const {
  if (!file_) return false;
  const BlockingCall blocking;
  const FileContext& context = key_.context();
  const FileStatus& then = file_->status();
  FileStatus now;
  if (context.call(&FileSystem::fstat, descriptor(), now) != 0 || now.st_nlink == 0) return false;
  if (!file_->mount().is_coherent()) refresh_name(context, key_.path());
  return context.stat(key_.path(), now) == 0 && version_of(now) == version_of(then);
}

}  // namespace blazarr
