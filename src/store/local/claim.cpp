#include "store/local/claim.h"

#include <algorithm>

#include "runtime/settings.h"
#include "store/key.h"
#include "store/local/claim_takeover.h"
#include "store/local/folder.h"
#include "store/local/work_files.h"

namespace blazarr {

using Result = FileSystem::Result;

Claim::Claim(const KeyPath& key, Options options)
    : key_(key), context_(key.context()), folder_(with_suffix(key.path(), kClaimSuffix)) {
  try {
    ClaimTakeover takeover(context_, folder_);
    for (WriterWait wait(context_);; wait.pause()) {
      const Result made = with_folders_made(context_, folder_, options.durable, [&] {
        return context_.call(&FileSystem::mkdir, folder_.c_str());
      });
      if (made != -EEXIST) context_.check("make '" + folder_ + "'", made);
      if ((made == 0 || takeover.clear_if_abandoned()) && try_take(options)) break;
      release();
    }
    heartbeat_.emplace(folder_);
    if (setting::locking()) lock_.emplace(key_);
    // Remove the drafts that a killed writer may have left. A living writer that loses its draft
    // takes a claim.
    for (const std::string_view suffix : {kDraftSuffix, kReadySuffix}) {
      context_.call(&FileSystem::unlink, with_suffix(key_.path(), suffix).c_str());
    }
    if (!file().mount().is_coherent()) refresh_name(context_, key_.path());
  } catch (...) {
    release();
    throw;
  }
}

Claim::~Claim() {
  if (!file_ || !file_->is_inherited()) release();
}

bool Claim::try_take(Options options) {
  has_folder_ = true;
  share_folder();
  const std::string name = new_owner_name(*context_.system);
  path_ = folder_ + '/' + name;
  const Result opened = open_work_file(context_, path_, O_WRONLY | O_CREAT | O_EXCL);
  if (is_gone(opened)) return false;
  File file(context_, context_.check("create '" + path_ + "'", opened));
  has_path_ = true;
  file_.emplace(key_, std::move(file), options.syncs);
  // A slow writer may have removed our folder while it was empty, and a third have made another.
  return std::ranges::all_of(read_folder(context_, folder_, Links::kKeep),
                             [&](const FolderEntry& entry) { return entry.name == name; });
}

// Whoever may write the key must be able to take the claim over, whatever our umask is.
void Claim::share_folder() const {
  FileStatus parent;
  const std::string above = std::string(parent_of(folder_)) + '/';
  if (context_.stat(above, parent) != 0 || (parent.st_mode & (S_IWGRP | S_IWOTH)) == 0 ||
      (parent.st_mode & S_ISVTX) != 0) {
    return;
  }
  const Result opened = open_work_file(context_, folder_, O_RDONLY | O_DIRECTORY);
  if (opened < 0) return;
  const File folder(context_, opened);
  mode_t mode = (parent.st_mode & (S_ISGID | ACCESSPERMS)) | S_IRWXU;
  if (context_.call(&FileSystem::set_group, folder.descriptor(), parent.st_gid) != 0 &&
      (mode & S_IWOTH) == 0) {
    mode &= ~mode_t{S_IRWXG};
  }
  context_.call(&FileSystem::fchmod, folder.descriptor(), mode);
}

bool Claim::replace() {
  return file().finish(false) && file().finish(file().needs_sync_to_replace()) && rename_to_key();
}

bool Claim::create() {
  if (!file().finish(false)) return false;
  const Result result = context_.call(&FileSystem::link, path_.c_str(), key_.path().c_str());
  if (means_no_links(result)) return rename_to_key();
  // NFS gives either error for a successful request that it sent twice.
  if (result == -EEXIST || is_gone(result)) {
    return names_file(context_, key_.path(), file().status(), file().mount());
  }
  context_.check("create the file", result);
  return true;
}

bool Claim::rename_to_key() {
  const Result result = context_.call(&FileSystem::rename, path_.c_str(), key_.path().c_str());
  if (is_gone(result)) return names_file(context_, key_.path(), file().status(), file().mount());
  context_.check("replace the file", result);
  has_path_ = false;
  return true;
}

// An `unlink` of the key would go through even if the claim was lost. So the key is renamed into a
// folder inside the claim, which a writer that takes the claim over must remove first.
bool Claim::erase() {
  FileStatus status;
  Result result = context_.lstat(key_.path(), status);
  if (is_gone(result)) return true;
  if (result == 0 && S_ISDIR(status.st_mode)) result = -EISDIR;
  context_.check("erase the file", result);
  file().close();
  const std::string bin = path_ + ".bin";
  const std::string inside = bin + "/file";
  result = context_.call(&FileSystem::mkdir, bin.c_str());
  // This proves that the claim was still ours once the folder was there.
  if (result == 0) result = context_.call(&FileSystem::rename, path_.c_str(), inside.c_str());
  if (result == 0) result = context_.call(&FileSystem::rename, key_.path().c_str(), inside.c_str());
  context_.call(&FileSystem::unlink, inside.c_str());
  context_.call(&FileSystem::rmdir, bin.c_str());
  if (is_gone(result)) return false;
  context_.check("erase the file", result);
  return true;
}

// A failure here leaves at worst a claim that the next writer takes over.
void Claim::release() {
  lock_.reset();
  file_.reset();  // closed first, since NFS would only rename a file that is still open
  if (std::exchange(has_path_, false)) context_.call(&FileSystem::unlink, path_.c_str());
  heartbeat_.reset();
  if (std::exchange(has_folder_, false)) context_.call(&FileSystem::rmdir, folder_.c_str());
}

}  // namespace blazarr
