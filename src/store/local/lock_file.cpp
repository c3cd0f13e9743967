#include "store/local/lock_file.h"

#include "store/local/work_files.h"

namespace blazarr {
namespace {

using Result = FileSystem::Result;

bool means_no_locks(Result result) {
  return result == -ENOLCK || result == -ENOSYS || result == -EOPNOTSUPP || result == -EINVAL ||
         result == -EPERM;
}

}  // namespace

LockFile::LockFile(const KeyPath& key)
    : context_(key.context()), path_(with_suffix(key.path(), kLockSuffix)) {
  try {
    for (WriterWait wait(context_); !try_take(wait); wait.pause()) release(false);
  } catch (...) {
    release(false);
    throw;
  }
}

LockFile::~LockFile() {
  if (generation_ != fork_generation()) {
    file_.release();  // the fork closed it, and the lock is the parent's
  } else {
    release(true);
  }
}

bool LockFile::try_take(WriterWait& wait) {
  Result opened = open_work_file(context_, path_, O_RDWR | O_CREAT);
  const bool is_another_users = opened == -EACCES;
  if (is_another_users) opened = open_work_file(context_, path_, O_RDONLY);
  if (opened == -EACCES) {
    // We cannot open the file to see whether it is locked, so we remove it after a timeout.
    if (wait.waited() < kWriterTimeout) return false;
    const Result removed = context_.call(&FileSystem::unlink, path_.c_str());
    if (!is_gone(removed)) context_.check("remove '" + path_ + "'", removed);
    return false;
  }
  // Either someone has removed the file, or the folder has gone, and the claim with it.
  if (is_gone(opened)) return wait.waited() > kWriterTimeout / 10;
  file_ = File(context_, context_.check("create '" + path_ + "'", opened));
  closed_in_child_.emplace(file_.descriptor());
  if (!lock(wait)) return false;

  FileStatus held;
  const Result result = context_.call(&FileSystem::fstat, file_.descriptor(), held);
  if (is_gone(result)) return false;
  context_.check("examine the lock file", result);
  require_regular_file(context_, held, "the lock file");
  if (has_locks_ && !names_file(context_, path_, held, file_.mount(held))) return false;
  // The owner of another user's file has gone by now. Remove that file and start again, since we
  // could never get the write lock that removing it later would need.
  return !is_another_users || context_.call(&FileSystem::unlink, path_.c_str()) != 0;
}

bool LockFile::lock(WriterWait& wait) {
  for (;; wait.pause()) {
    const Result result = context_.call(&FileSystem::set_lock, file_.descriptor(), F_RDLCK);
    if (result == -EAGAIN || result == -EACCES) continue;
    if (is_gone(result)) return false;
    has_locks_ = !means_no_locks(result);
    if (has_locks_) context_.check("lock the file", result);
    return true;
  }
}

// A failure here leaves at worst a lock file, which the next writer clears.
void LockFile::release(bool is_named) {
  if (!file_) return;
  const auto set_lock = [&](int type) {
    return has_locks_ ? context_.call(&FileSystem::set_lock, file_.descriptor(), type) : 0;
  };
  if (is_named && set_lock(F_WRLCK) == 0) context_.call(&FileSystem::unlink, path_.c_str());
  // Closing would not do: a child forked just after the open has a copy of the descriptor.
  set_lock(F_UNLCK);
  closed_in_child_.reset();
  file_ = File();
}

}  // namespace blazarr
