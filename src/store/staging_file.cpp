#include "store/staging_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "base/arithmetic.h"
#include "runtime/interrupts.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"
#include "store/folder.h"
#include "store/key.h"

namespace blazarr {
namespace {

using Result = FileSystem::Result;

constexpr mode_t kFileMode = 0666;  // less the umask

bool means_no_locks(Result result) {
  return result == -ENOLCK || result == -ENOSYS || result == -EOPNOTSUPP || result == -EINVAL;
}

}  // namespace

std::string temporary_path(const std::string& path) {
  // Random, since processes on several machines may share the folder and a process id.
  return fmt::format("{}.{:x}-{:08x}{}", path, getpid(), std::random_device()(), kLockSuffix);
}

File create_file(const FileContext& context, const std::string& path, int flags, mode_t mode) {
  // A link must not lead the write elsewhere, nor a pipe block it.
  flags |= O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  // More than two tries are needed only while someone else is removing the folders.
  constexpr int kMostTries = 16;
  Backoff backoff;
  for (int tries = 1;;) {
    const Result result = context.call(&FileSystem::open, AT_FDCWD, path.c_str(), flags, mode);
    if (result >= 0) return {context, result};
    if (result == -EAGAIN) {
      backoff.wait();  // for a file server's lease
    } else if (result == -ENOENT && tries++ < kMostTries) {
      make_folders(context, std::string(parent_of(path)), setting::durable());
    } else {
      context.fail_to("create '" + path + "'", result);
    }
  }
}

StagingFile::StagingFile(const KeyPath& target, bool locking)
    : target_(target), context_(target.context()) {
  if (!locking) {
    path_ = temporary_path(target.path());
    file_ = create_file(context_, path_, O_WRONLY | O_EXCL, kFileMode);
    closed_in_child_.emplace(file_.descriptor());
    owns_path_ = true;
    return;
  }
  path_.reserve(target.path().size() + kLockSuffix.size());
  path_.append(target.path()).append(kLockSuffix);
  try {
    lock();
  } catch (...) {
    unlock();
    throw;
  }
}

StagingFile::~StagingFile() {
  if (generation_ != fork_generation()) {
    file_.release();  // the fork closed it, and the file and the lock are the parent's
  } else {
    unlock();
  }
}

void StagingFile::lock() {
  for (;; checkpoint()) {
    file_ = create_file(context_, path_, O_WRONLY, kFileMode);
    closed_in_child_.emplace(file_.descriptor());
    if (lock_opened_file()) return;
    unlock();
  }
}

bool StagingFile::lock_opened_file() {
  // Long enough for any other writer, and the only way to tell them from the interrupted call.
  constexpr std::chrono::seconds kWaitInHandler(5);
  const auto start = std::chrono::steady_clock::now();
  for (Backoff backoff;; backoff.wait()) {
    const Result result = context_.call(&FileSystem::set_lock, file_.descriptor(), F_WRLCK);
    if (result == -EAGAIN || result == -EACCES) {
      if (!is_handling_interrupt() || std::chrono::steady_clock::now() - start < kWaitInHandler)
        continue;
      context_.fail(EDEADLK,
                    "a signal handler cannot write what the call it interrupted is writing");
    }
    if (means_no_locks(result)) {
      context_.fail(static_cast<int>(-result),
                    "the file system has no locks. If no two writers share a chunk or shard, do "
                    "without: configure(locking=False), or BLAZARR_LOCKING=0");
    }
    context_.check("lock the file", result);
    break;
  }
  locked_ = true;

  FileStatus named;
  const Result result =
      context_.call(&FileSystem::fstatat, AT_FDCWD, path_.c_str(), named, AT_SYMLINK_NOFOLLOW);
  if (result == -ENOENT) return false;
  context_.check("examine the lock file", result);
  const FileStatus held = file_.status();
  if (!same_inode(held, named)) return false;
  require_regular_file(context_, held, "the lock file");
  owns_path_ = true;

  // Only when needed: ext4 writes out a truncated file as soon as it is closed.
  if (held.st_size > 0) {
    context_.check("empty the lock file",
                   context_.call(&FileSystem::ftruncate, file_.descriptor(), 0));
  }
  return true;
}

// A failure here leaves at worst a lock file, which the next writer clears.
void StagingFile::unlock() {
  if (std::exchange(owns_path_, false)) context_.call(&FileSystem::unlink, path_.c_str());
  // Closing would not do: a child forked just after the open has a copy of the descriptor.
  if (std::exchange(locked_, false)) {
    context_.call(&FileSystem::set_lock, file_.descriptor(), F_UNLCK);
  }
  closed_in_child_.reset();
}

void StagingFile::require_same_process() const {
  if (generation_ != fork_generation()) {
    context_.fail(EBADF, "a write that began before a fork cannot go on in the child");
  }
}

int StagingFile::descriptor() const {
  require_same_process();
  return file_.descriptor();
}

void StagingFile::write(std::uint64_t offset, ByteSpan bytes) {
  require_same_process();
  allocate_up_to(offset + bytes.size());
  file_.write(offset, bytes);
  write_out_up_to(offset + bytes.size());
}

// The disk works while the rest is encoded, so that the sync has little left to wait for.
void StagingFile::write_out_up_to(std::uint64_t end) {
  constexpr std::uint64_t kStep = 2 * kMiB;
  end -= end % kStep;
  if (end <= written_out_ || !setting::durable()) return;
  const std::uint64_t begin = std::exchange(written_out_, end);
  const Result result = context_.call(&FileSystem::sync_file_range, file_.descriptor(),
                                      ByteRange{.offset = begin, .size = end - begin});
  // The call may be missing or forbidden, but the sync might not repeat a fault of the disk.
  if (result == -EIO || result == -ENOSPC || result == -EDQUOT) {
    context_.fail_to("write the file", result);
  }
}

// ext4 takes a fifth less time to write into blocks that a file has already. But only without them
// does it write a file out before that replaces another, which spares the old value a power cut.
bool StagingFile::gains_by_allocating() const {
  FileStatus old;
  return context_.call(&FileSystem::fstatfs, file_.descriptor()) == EXT4_SUPER_MAGIC &&
         context_.call(&FileSystem::fstatat, AT_FDCWD, target_.path().c_str(), old,
                       AT_SYMLINK_NOFOLLOW) == -ENOENT;
}

void StagingFile::allocate_up_to(std::uint64_t end) {
  constexpr std::uint64_t kLeastSize = 256 * kKiB;
  // A file that grows gets room to spare, so that it lies in few pieces.
  constexpr std::uint64_t kMostSpare = 16 * kMiB;
  if (end <= allocated_ || end < kLeastSize) return;
  if (!allocates_) allocates_ = gains_by_allocating();
  if (!*allocates_) return;
  const std::uint64_t begin = std::exchange(allocated_, end + std::min(allocated_, kMostSpare));
  // If the room is really lacking, the write says so.
  allocates_ = context_.call(&FileSystem::fallocate, file_.descriptor(),
                             ByteRange{.offset = begin, .size = allocated_ - begin}) == 0;
}

void StagingFile::set_permissions(mode_t permissions) {
  require_same_process();
  const Result result = context_.call(&FileSystem::fchmod, file_.descriptor(), permissions);
  // Some file systems have no permissions to set.
  if (result != -EPERM && result != -EOPNOTSUPP && result != -ENOSYS) {
    context_.check("set the file's permissions", result);
  }
}

void StagingFile::publish() {
  require_same_process();
  if (const std::uint64_t size = allocated_ > 0 ? file_.status().st_size : 0; size < allocated_) {
    context_.check("give back spare room",
                   context_.call(&FileSystem::ftruncate, file_.descriptor(), size));
  }
  // Every error of the writing must be known before the old value is given up.
  const bool durable = setting::durable();
  context_.check("write the file", context_.call(durable ? &FileSystem::fsync : &FileSystem::flush,
                                                 file_.descriptor()));
  context_.check("replace the file",
                 context_.call(&FileSystem::rename, path_.c_str(), target_.path().c_str()));
  owns_path_ = false;
  finish(durable);
}

void StagingFile::erase_target() {
  require_same_process();
  const Result result = context_.call(&FileSystem::unlink, target_.path().c_str());
  if (result != -ENOENT) context_.check("erase the file", result);
  finish(setting::durable());
}

void StagingFile::finish(bool durable) {
  unlock();
  file_.close();
  if (!durable) return;
  // All the way up, since a folder may be new and its maker not have synced it yet.
  for (std::string folder = target_.path(); folder.size() > context_.store.size();) {
    folder.resize(parent_of(folder).size());
    sync_folder(context_, folder);
  }
}

}  // namespace blazarr
