// Reading takes no lock. Writers replace files and never change them, so an open descriptor is a
// snapshot.
#pragma once

#include <memory>
#include <string>

#include "blazarr/store.h"
#include "store/direct_file.h"
#include "store/file.h"

namespace blazarr {

// The absolute path of a key, with a context that stays valid as long as this does.
class KeyPath {
 public:
  // The context's store is the path of the folder that its key is relative to.
  explicit KeyPath(const FileContext& context);
  KeyPath(const KeyPath&) = delete;
  KeyPath& operator=(const KeyPath&) = delete;

  const std::string& path() const { return path_; }
  const FileContext& context() const { return context_; }

 private:
  std::string path_;
  FileContext context_;
};

// Opens the file at `path`, which is absolute if `folder` is `AT_FDCWD` and else a name in it.
// Empty only if the file is surely absent.
File open_for_reading(const FileContext& context, int folder, const char* path);

// For use within one call. Its context must outlive it.
class FileSnapshot final : public Snapshot, public ReadsFile {
 public:
  FileSnapshot(const FileContext& context, File file);

  const FileStatus& status() const { return status_; }
  std::uint64_t size() const override { return status_.st_size; }
  bool read(std::span<const ReadRequest> requests) const override;
  int descriptor() const override { return file_.descriptor(); }
  void expect(ByteRange range) const override { file_.expect(range); }

 private:
  File file_;
  FileStatus status_;
};

// A snapshot that may be kept, and may outlive its store.
class KeptFile final : public Snapshot, public ReadsFile {
 public:
  // Null if the key is absent.
  static std::shared_ptr<const KeptFile> open(const FileContext& context);

  explicit KeptFile(const FileContext& context) : key_(context) {}

  mode_t permissions() const { return file().status().st_mode & 0777U; }
  std::uint64_t size() const override { return file().size(); }
  bool read(std::span<const ReadRequest> requests) const override { return file().read(requests); }
  bool is_current() const override;
  int descriptor() const override { return file().descriptor(); }
  void expect(ByteRange range) const override { file().expect(range); }

 private:
  const FileSnapshot& file() const { return *file_; }

  KeyPath key_;
  std::optional<FileSnapshot> file_;
};

}  // namespace blazarr
