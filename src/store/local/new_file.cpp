#include "store/local/new_file.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "blazarr/errors.h"
#include "runtime/scratch.h"

namespace blazarr {

using Result = FileSystem::Result;

NewFile::NewFile(const KeyPath& key, File file, bool will_sync)
    : key_(key),
      context_(key.context()),
      file_(std::move(file)),
      closed_in_child_(std::in_place, file_.descriptor()),
      status_(file_.status()),
      mount_(file_.mount(status_)),
      will_sync_(will_sync) {}

NewFile::~NewFile() {
  if (is_inherited()) file_.release();  // the fork closed it
}

void NewFile::require_same_process() const {
  if (is_inherited()) {
    context_.fail(EBADF, "a write that began before a fork cannot go on in the child");
  }
}

int NewFile::descriptor() const {
  require_same_process();
  return file_.descriptor();
}

void NewFile::write(std::uint64_t offset, ByteSpan bytes) {
  require_same_process();
  if (is_dropped_) return;
  allocate_up_to(offset + bytes.size());
  try {
    file_.write(offset, bytes);
  } catch (const StoreError& error) {
    if (!is_gone(-error.code())) throw;
    is_dropped_ = true;
  }
  write_out_up_to(offset + bytes.size());
}

void NewFile::copy_from(const NewFile& other) {
  FileStatus status;
  const Result result = context_.call(&FileSystem::fstat, other.descriptor(), status);
  is_dropped_ = is_gone(result);
  if (is_dropped_) return;
  context_.check("examine the file", result);
  const std::uint64_t size = status.st_size;
  Scratch scratch;
  for (std::uint64_t at = 0; at < size && !is_dropped_; at += kMiB) {
    const MutableByteSpan part = scratch.reserve(std::min(kMiB, size - at));
    is_dropped_ = !other.file_.read(at, part);
    write(at, part);
  }
}

void NewFile::write_out_up_to(std::uint64_t end) {
  constexpr std::uint64_t kStep = 2 * kMiB;
  end -= end % kStep;
  if (end <= written_out_ || !will_sync_) return;
  const std::uint64_t begin = std::exchange(written_out_, end);
  const Result result = context_.call(&FileSystem::sync_file_range, file_.descriptor(),
                                      ByteRange{.offset = begin, .size = end - begin});
  // Errors are ignored, since the call may be missing or forbidden, except for faults of the disk,
  // which the later sync might not report again.
  if (result == -EIO || result == -ENOSPC || result == -EDQUOT) {
    context_.fail_to("write the file", result);
  }
}

// ext4 takes a fifth less time to write into blocks that are already allocated. But it then no
// longer writes the file out before a rename over another, so only absent keys get such blocks.
void NewFile::allocate_up_to(std::uint64_t end) {
  constexpr std::uint64_t kMinSize = 256 * kKiB;
  // A file that grows gets extra blocks, so that it lies in few pieces.
  constexpr std::uint64_t kMaxExtra = 16 * kMiB;
  if (end <= allocated_ || end < kMinSize) return;
  if (FileStatus old; !allocates_) {
    allocates_ = mount_.kind() == Mount::Kind::kExt4 && context_.lstat(key_.path(), old) == -ENOENT;
  }
  if (!*allocates_) return;
  const std::uint64_t begin = std::exchange(allocated_, end + std::min(allocated_, kMaxExtra));
  // If the disk is really full, the write reports it.
  allocates_ = context_.call(&FileSystem::fallocate, file_.descriptor(),
                             ByteRange{.offset = begin, .size = allocated_ - begin}) == 0;
}

void NewFile::set_permissions(mode_t permissions) {
  const Result result = context_.call(&FileSystem::fchmod, descriptor(), permissions);
  // Some file systems have no permissions to set.
  if (result != -EPERM && result != -EOPNOTSUPP && result != -ENOSYS && !is_gone(result)) {
    context_.check("set the file's permissions", result);
  }
}

bool NewFile::finish(bool sync) {
  require_same_process();
  if (is_dropped_) return false;
  if (const std::uint64_t size = allocated_ > 0 ? file_.status().st_size : 0; size < allocated_) {
    context_.check("give back spare room",
                   context_.call(&FileSystem::ftruncate, file_.descriptor(), size));
    allocated_ = size;
  }
  sync = sync || will_sync_;
  if (is_synced_ || (!sync && mount_.is_local())) return true;
  Result result = sync ? context_.call(&FileSystem::fsync, file_.descriptor()) : -ENOSYS;
  // A flush takes the place of a sync: it reports the errors that a network file system holds back,
  // and makes a FUSE mount without `fsync` store the file.
  if (means_no_fsync(result)) result = context_.call(&FileSystem::flush, file_.descriptor());
  if (is_gone(result)) return false;
  context_.check("write the file", result);
  is_synced_ = sync;
  return true;
}

bool NewFile::needs_sync_to_replace() const {
  return !is_synced_ && (!mount_.orders_replacement() || allocated_ > 0);
}

void NewFile::close() {
  closed_in_child_.reset();
  file_.close();
}

}  // namespace blazarr
