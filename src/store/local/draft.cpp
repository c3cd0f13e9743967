#include "store/local/draft.h"

#include "store/key.h"
#include "store/local/folder.h"
#include "store/local/work_files.h"

namespace blazarr {
namespace {

using Result = FileSystem::Result;

// A path that cannot be examined counts as existing.
bool exists(const KeyPath& key, std::string_view suffix) {
  FileStatus status;
  return key.context().lstat(with_suffix(key.path(), suffix), status) != -ENOENT;
}

bool has_other_writer(const KeyPath& key) {
  return exists(key, kLockSuffix) || exists(key, kClaimSuffix);
}

bool must_replace_under_claim(const KeyPath& key) {
  FileStatus status;
  return key.context().stat(key.path(), status) == 0 &&
         !key.context().system->mount_of(status, -1, key.path().c_str()).is_coherent();
}

}  // namespace

Draft::Draft(const KeyPath& key, bool syncs, bool durable) : key_(key), context_(key.context()) {
  const std::string folder = std::string(parent_of(key.path())) + '/';
  Result opened = with_folders_made(context_, key.path(), durable, [&] {
    return context_.call(&FileSystem::open, AT_FDCWD, folder.c_str(),
                         O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
  });
  if (opened == -EOPNOTSUPP || opened == -EISDIR || opened == -EINVAL || opened == -ENOSYS) {
    if (must_replace_under_claim(key)) return;
    std::string path = with_suffix(key.path(), kDraftSuffix);
    opened = open_work_file(context_, path, O_RDWR | O_CREAT | O_EXCL);
    if (opened == -EEXIST || is_gone(opened)) return;
    if (opened >= 0) path_ = std::move(path);
  }
  file_.emplace(key, File(context_, context_.check("create a file", opened)), syncs);
}

// The name may be another writer's draft by now. Removing it only makes that writer take a claim.
Draft::~Draft() {
  if (path_.empty() || (file_ && file_->is_inherited())) return;
  file_.reset();  // closed first, since NFS would only rename a file that is still open
  context_.call(&FileSystem::unlink, path_.c_str());
}

auto Draft::publish(bool may_replace) -> Outcome {
  NewFile& own = *file();
  if (exists(key_, kLockSuffix)) return Outcome::kBlocked;
  const Result result =
      context_.call(&FileSystem::link_file, own.descriptor(), key_.path().c_str());
  if (result == 0) return confirm(own);
  if (means_no_links(result)) return Outcome::kNoLinks;
  if (result != -EEXIST && !is_gone(result)) context_.fail_to("create the file", result);
  const bool replaces = result == -EEXIST && may_replace && own.mount().is_coherent();
  return replaces ? replace(own) : Outcome::kBlocked;
}

auto Draft::replace(NewFile& file) -> Outcome {
  if (!file.finish(file.needs_sync_to_replace())) return Outcome::kBlocked;
  const std::string ready = with_suffix(key_.path(), kReadySuffix);
  Result result = context_.call(&FileSystem::link_file, file.descriptor(), ready.c_str());
  if (result == 0) {
    result = context_.call(&FileSystem::rename, ready.c_str(), key_.path().c_str());
    if (result == 0) return confirm(file);
    context_.call(&FileSystem::unlink, ready.c_str());
  }
  if (result != -EEXIST && !is_gone(result)) context_.fail_to("replace the file", result);
  return Outcome::kBlocked;
}

auto Draft::confirm(const NewFile& file) const -> Outcome {
  const bool stands =
      !has_other_writer(key_) && names_file(context_, key_.path(), file.status(), file.mount());
  return stands ? Outcome::kPublished : Outcome::kBlocked;
}

bool try_erase_unclaimed(const KeyPath& key) {
  if (exists(key, kLockSuffix)) return false;
  const Result result = key.context().call(&FileSystem::unlink, key.path().c_str());
  if (result != -ENOENT) key.context().check("erase the file", result);
  return !has_other_writer(key) && !exists(key, "");
}

}  // namespace blazarr
