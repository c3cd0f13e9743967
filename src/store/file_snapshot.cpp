#include "store/file_snapshot.h"

#include <fcntl.h>

#include <algorithm>

#include "store/contract.h"
#include "store/folder.h"
#include "store/key.h"

namespace blazarr {
namespace {

using Result = FileSystem::Result;

Result try_open(const FileContext& context, int folder, const char* path, int extra_flags) {
  // O_NONBLOCK keeps a pipe from blocking. A regular file gives EAGAIN only while a file server
  // is giving up its lease on it.
  const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | extra_flags;
  for (Backoff backoff;; backoff.wait()) {
    const Result result = context.call(&FileSystem::open, folder, path, flags, 0);
    if (result != -EAGAIN) return result;
  }
}

bool same_time(const timespec& a, const timespec& b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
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
  // Links are followed in a second try, so that ENOENT from the first proves the name absent.
  Result result = try_open(context, folder, path, O_NOFOLLOW);
  if (result == -ENOENT) {
    if (folder == AT_FDCWD) refuse_dangling_link(context, std::string(parent_of(path)));
    return {};
  }
  if (result == -ELOOP) result = try_open(context, folder, path, 0);
  if (result == -ENOENT) {
    refuse_dangling_link(context, KeyPath(context).path());
    return {};
  }
  return {context, context.check("open the file", result)};
}

FileSnapshot::FileSnapshot(const FileContext& context, File file)
    : file_(std::move(file)), status_(file_.status()) {
  require_regular_file(context, status_, "the file");
}

bool FileSnapshot::read(std::span<const ReadRequest> requests) const {
  return std::ranges::all_of(requests, [&](const ReadRequest& request) {
    check_within(request, size());
    return file_.read(request.offset, request.into);
  });
}

std::shared_ptr<const KeptFile> KeptFile::open(const FileContext& context) {
  auto kept = std::make_shared<KeptFile>(context);
  const FileContext& own = kept->key_.context();
  File file = open_for_reading(own, AT_FDCWD, kept->key_.path().c_str());
  if (!file) return nullptr;
  kept->file_.emplace(own, std::move(file));
  return kept;
}

bool KeptFile::is_current() const {
  // The open descriptor keeps its inode number from being reused. The size and times notice other
  // programs, which may write in place.
  const FileStatus& then = file().status();
  FileStatus now;
  return key_.context().call(&FileSystem::fstatat, AT_FDCWD, key_.path().c_str(), now, 0) == 0 &&
         same_inode(now, then) && now.st_size == then.st_size &&
         same_time(now.st_mtim, then.st_mtim) && same_time(now.st_ctim, then.st_ctim);
}

}  // namespace blazarr
