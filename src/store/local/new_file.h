// A file that is being written, to become the value of a key.
#pragma once

#include "os/fork.h"
#include "store/local/file_snapshot.h"

namespace blazarr {

class NewFile {
 public:
  // `key` must outlive this. With `will_sync`, `finish` always syncs the file, and the disk starts
  // writing while the rest of the value is still being encoded.
  NewFile(const KeyPath& key, File file, bool will_sync);
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile();

  // The file's status when it was created.
  const FileStatus& status() const { return status_; }
  Mount mount() const { return mount_; }
  int descriptor() const;

  void write(std::uint64_t offset, ByteSpan bytes);
  void copy_from(const NewFile& other);
  void set_permissions(mode_t permissions);

  // Throws any write error that is still pending, so that the old value is not replaced by a
  // damaged one. Returns false if a file server has dropped the file, because another writer
  // removed its name.
  [[nodiscard]] bool finish(bool sync);
  // After `finish`: whether it must still be synced before it is renamed over another file.
  bool needs_sync_to_replace() const;
  void close();

  // Whether the process has forked since, and the file is the parent's.
  bool is_inherited() const { return generation_ != fork_generation(); }

 private:
  void require_same_process() const;
  void allocate_up_to(std::uint64_t end);
  void write_out_up_to(std::uint64_t end);

  const KeyPath& key_;
  const FileContext& context_;
  std::uint64_t generation_ = fork_generation();
  File file_;
  std::optional<ClosedInChild> closed_in_child_;
  FileStatus status_;
  Mount mount_;
  bool will_sync_;
  bool is_synced_ = false;
  bool is_dropped_ = false;
  // Whether blocks are allocated ahead of the writes. It is decided once the file is large.
  std::optional<bool> allocates_;
  std::uint64_t allocated_ = 0;
  std::uint64_t written_out_ = 0;
};

}  // namespace blazarr
