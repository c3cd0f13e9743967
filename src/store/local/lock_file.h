// Holds a key's lock file, which keeps out TensorStore's writers. The protocol is in claim.h.
#pragma once

#include "os/fork.h"
#include "store/local/file_snapshot.h"
#include "store/local/writer_wait.h"

namespace blazarr {

class LockFile {
 public:
  // Waits until no writer has the file locked for writing. `key` must outlive this.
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
