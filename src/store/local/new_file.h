#pragma once

#include "os/fork.h"
#include "store/local/file_snapshot.h"

namespace blazarr {

// A file that is being written, to become the value of a key.
class NewFile {
 public:
  // `key` must outlive this. If `will_sync`, the disk starts while the rest is still being encoded.
  NewFile(const KeyPath& key, File file, bool will_sync);
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile();

  // As it was when it was empty.
  const FileStatus& status() const { return status_; }
  Mount mount() const { return mount_; }
  int descriptor() const;

  void write(std::uint64_t offset, ByteSpan bytes);
  void copy_from(const NewFile& other);
  void set_permissions(mode_t permissions);

  // Reports every error of the writing, so that the old value is not given up for nothing. False
  // if a file server has dropped the file, because another writer removed its name.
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
  // Decided once the file is large.
  std::optional<bool> allocates_;
  std::uint64_t allocated_ = 0;
  std::uint64_t written_out_ = 0;
};

}  // namespace blazarr
