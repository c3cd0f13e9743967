// Snapshots of local files. Writers replace files and never change them, so an open descriptor is a
// snapshot, and reading takes no lock.
#pragma once

#include <memory>
#include <string>

#include "blazarr/store.h"
#include "store/local/direct_file.h"
#include "store/local/file.h"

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

// Opens the file at `path`, which is absolute if `folder` is `AT_FDCWD`, and otherwise a name in
// that folder, on a coherent file system. The result is empty only if the file is surely absent.
File open_for_reading(const FileContext& context, int folder, const char* path);

// The key's status, without following a link. Nothing if the key is surely absent.
std::optional<FileStatus> status_of(const KeyPath& key);
// The same, but a file server's client may answer from its cache.
std::optional<FileStatus> cached_status_of(const KeyPath& key);

// As `Snapshot::version`, or 0 if the file is so new that its successor could look the same.
std::uint64_t settled_version(const FileStatus& status, Mount mount);

// A snapshot for use within one call. Its context must outlive it.
class FileSnapshot final : public Snapshot, public ReadsFile {
 public:
  FileSnapshot(const FileContext& context, File file);

  const FileStatus& status() const { return status_; }
  Mount mount() const { return mount_; }

  std::uint64_t size() const override { return status_.st_size; }
  std::optional<Times> times() const override;
  bool read(std::span<const ReadRequest> requests) const override;
  int descriptor() const override { return file_.descriptor(); }
  void prefetch(ByteRange range) const override { file_.prefetch(range); }

 private:
  File file_;
  FileStatus status_;
  Mount mount_;
};

// A snapshot that may be kept, and may outlive its store.
class KeptFile final : public Snapshot, public ReadsFile {
 public:
  // Null if the key is absent.
  static std::shared_ptr<const KeptFile> open(const FileContext& context);

  // As `open`, for the holder of the key's claim, which has just refreshed the key's name.
  static std::shared_ptr<KeptFile> open_under_claim(const FileContext& context);

  explicit KeptFile(const FileContext& context) : key_(context) {}

  // Closes the file, after which `read` returns false. Not thread-safe.
  void close() { file_.reset(); }

  std::chrono::system_clock::time_point modified() const {
    return to_time_point(file().status().st_mtim);
  }
  mode_t permissions() const { return file().status().st_mode & 0777U; }
  std::uint64_t size() const override { return size_; }
  bool read(std::span<const ReadRequest> requests) const override {
    return file_ && file_->read(requests);
  }
  bool is_current() const override;
  bool may_be_kept() const override { return file_ && file_->mount().is_coherent(); }
  std::uint64_t version() const override { return version_; }
  std::string etag() const override;
  std::optional<Times> times() const override { return file().times(); }
  int descriptor() const override { return file().descriptor(); }
  void prefetch(ByteRange range) const override { file().prefetch(range); }

 private:
  using Open = File (*)(const FileContext&, int, const char*);

  static std::shared_ptr<KeptFile> open_by(const FileContext& context, Open open);
  const FileSnapshot& file() const { return *file_; }

  KeyPath key_;
  std::optional<FileSnapshot> file_;
  std::uint64_t size_ = 0;
  std::uint64_t version_ = 0;
};

}  // namespace blazarr
