// How a local file is replaced. This is TensorStore's protocol, so the two are safe together.
//
// 1. Open `<key>.__lock`, creating it if need be, and take an open-file-description lock on it.
// 2. Check that the path still names that inode: its last holder may have renamed or removed it.
//    If not, start again. Only a holder who passes this check may write, rename or remove it.
// 3. Write the new value into it, after cutting off what a killed writer left.
// 4. Rename it over the key, or else remove it. Then unlock.
//
// With `locking` off, the file has a unique name instead, and writers do not exclude each other.
#pragma once

#include <optional>
#include <string>

#include "runtime/fork.h"
#include "store/file_snapshot.h"

namespace blazarr {

// Ends the name of every lock file and temporary file.
inline constexpr std::string_view kLockSuffix = ".__lock";

// A name next to `path` that no other writer will choose.
std::string temporary_path(const std::string& path);

// Opens `path` with `O_CREAT`, and makes its folders if the system says that they are missing.
File create_file(const FileContext& context, const std::string& path, int flags, mode_t mode);

// The right to change one key, and the file that may become its value. Unless it is published,
// the file is removed on destruction.
class StagingFile {
 public:
  // Waits for other writers if `locking`. `target` must outlive this.
  StagingFile(const KeyPath& target, bool locking);
  StagingFile(const StagingFile&) = delete;
  StagingFile& operator=(const StagingFile&) = delete;
  ~StagingFile();

  void write(std::uint64_t offset, ByteSpan bytes);
  int descriptor() const;
  void set_permissions(mode_t permissions);

  // Either of these is the last call.
  void publish();
  void erase_target();

 private:
  void lock();
  bool lock_opened_file();
  void unlock();
  void require_same_process() const;
  void finish(bool durable);
  bool gains_by_allocating() const;
  void allocate_up_to(std::uint64_t end);
  void write_out_up_to(std::uint64_t end);

  const KeyPath& target_;
  const FileContext& context_;
  std::uint64_t generation_ = fork_generation();
  std::string path_;
  File file_;
  std::optional<ClosedInChild> closed_in_child_;
  bool locked_ = false;
  bool owns_path_ = false;
  // Decided once the file is large.
  std::optional<bool> allocates_;
  std::uint64_t allocated_ = 0;
  std::uint64_t written_out_ = 0;
};

}  // namespace blazarr
