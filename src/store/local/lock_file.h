// Keeps out TensorStore and blazarr 0.1, wherever locks work. They lock `<key>.__lock` for writing,
// check that the path still names that file, write the new value into it, and rename it to the key.
//
// We write nothing into it, and hold only a read lock, so that a writer who was paused and lost its
// claim does not hold up the next. The last to leave removes the file.
#pragma once

#include "os/fork.h"
#include "store/local/file_snapshot.h"
#include "store/local/writer_wait.h"

namespace blazarr {

class LockFile {
 public:
  // Waits for those writers. `key` must outlive this.
  explicit LockFile(const KeyPath& key);
  LockFile(const LockFile&) = delete;
  LockFile& operator=(const LockFile&) = delete;
  ~LockFile();

 private:
  bool try_take(WriterWait& wait);
  bool lock(WriterWait& wait);
  void release(bool is_named);

  const FileContext& context_;
  std::string path_;
  std::uint64_t generation_ = fork_generation();
  File file_;
  std::optional<ClosedInChild> closed_in_child_;
  bool has_locks_ = true;
};

}  // namespace blazarr
