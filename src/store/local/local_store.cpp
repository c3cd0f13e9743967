// A folder of files as a store. Calls share nothing, so threads never meet outside the kernel.

#include "store/local/local_store.h"

#include <array>
#include <utility>

#include "os/paths.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"
#include "store/contract.h"
#include "store/key.h"
#include "store/local/claim.h"
#include "store/local/folder.h"
#include "store/local/local_transaction.h"
#include "store/local/work_files.h"

namespace blazarr {
namespace {

using Result = FileSystem::Result;
using UseSnapshot = std::function<void(std::size_t, const Snapshot*)>;

// With fewer keys than this, opening their folder costs more than it saves.
constexpr std::size_t kMinKeysToOpenFolder = 4;

// A file smaller than a page is "tiny". A read from the page cache stops only at the end of a page
// or of the file, and only a regular file answers that way. So a tiny file takes one call to read,
// and none to learn its size.
constexpr std::size_t kPage = 4096;

class TinyFile final : public Snapshot {
 public:
  explicit TinyFile(ByteSpan bytes) : bytes_(bytes) {}

  std::uint64_t size() const override { return bytes_.size(); }
  std::optional<ByteSpan> in_memory() const override { return bytes_; }

  bool read(std::span<const ReadRequest> requests) const override {
    read_from_memory(bytes_, requests);
    return true;
  }

 private:
  ByteSpan bytes_;
};

// A batch of tiny files. Reading all before using any keeps each step's code in the CPU's cache.
class TinyFiles {
 public:
  explicit TinyFiles(const UseSnapshot& use) : use_(use) {}

  // Reads the file into the batch. Returns false unless it is tiny and in the page cache.
  bool add(FileSystem& system, const File& file, std::size_t number) {
    if (count_ == 0) free_ = scratch_.reserve(files_.size() * kPage);
    const Result size = system.pread_nowait(file.descriptor(), free_.first(kPage), 0);
    if (size <= 0 || size == kPage) return false;
    files_[count_++] = {number, free_.first(size)};
    free_ = free_.subspan(size);
    if (count_ == files_.size()) flush();
    return true;
  }

  void flush() {
    for (const auto& [number, bytes] : std::span(files_).first(std::exchange(count_, 0))) {
      const TinyFile file(bytes);
      use_(number, &file);
    }
  }

 private:
  const UseSnapshot& use_;
  Scratch scratch_;
  MutableByteSpan free_;
  std::array<std::pair<std::size_t, ByteSpan>, 32> files_;
  std::size_t count_ = 0;
};

class LocalStore final : public Store {
 public:
  LocalStore(std::string root, bool read_only, FileSystem& system)
      : root_(std::move(root)), read_only_(read_only), system_(&system) {}

  std::string name() const override { return root_.empty() ? "/" : root_; }
  bool read_only() const override { return read_only_; }

  std::shared_ptr<const Snapshot> open(std::string_view key) override {
    return KeptFile::open(checked(key));
  }

  void open_each(std::span<const std::string> keys, const UseSnapshot& use) override {
    for (std::size_t begin = 0, end = 0; begin < keys.size(); begin = end) {
      const std::string_view folder = parent_of(keys[begin]);
      while (end < keys.size() && parent_of(keys[end]) == folder) ++end;
      if (end - begin >= kMinKeysToOpenFolder && open_in_folder(keys.first(end), begin, use)) {
        continue;
      }
      for (std::size_t i = begin; i < end; ++i) {
        const KeyPath key(checked(keys[i]));
        use_file(key.context(), open_for_reading(key.context(), AT_FDCWD, key.path().c_str()), i,
                 use);
      }
    }
  }

  std::optional<std::uint64_t> peek_version(std::string_view key) override {
    const KeyPath path(checked(key));
    FileStatus status;
    if (path.context().stat(path.path(), status) != 0) return 0;
    const Mount mount = system_->mount_of(status, -1, path.path().c_str());
    return mount.is_local() ? std::optional(settled_version(status, mount)) : std::nullopt;
  }

  std::unique_ptr<Transaction> begin(std::string_view key) override {
    check_writable(*this, key);
    return local_transaction(checked(key), has_links_);
  }

  FolderListing list_folder(std::string_view folder) override {
    FolderListing listing = list_files(folder);
    std::erase_if(listing.keys, [](const std::string& key) { return key.ends_with(kLockSuffix); });
    return listing;
  }

  // Lists the work files too. A claim's folder counts as one file.
  FolderListing list_files(std::string_view folder) const {
    check_folder(folder, root_);
    const KeyPath path(context_of(folder));
    FolderListing listing;
    for (FolderEntry& entry : read_folder(path.context(), path.path(), Links::kFollow)) {
      const bool is_folder = entry.is_folder && !entry.name.ends_with(kLockSuffix);
      (is_folder ? listing.folders : listing.keys).push_back(std::move(entry.name));
    }
    return listing;
  }

  void sync_folder(std::string_view folder) override {
    check_folder(folder, root_);
    const KeyPath path(context_of(folder));
    // The folder may be absent: a stream of nothing but the fill value makes none.
    if (cached_status_of(path)) blazarr::sync_folder(path.context(), path.path());
  }

  void move(std::string_view from, std::string_view to) override {
    check_writable(*this, to);
    const KeyPath source(checked(from));
    const KeyPath target(checked(to));
    const FileContext& context = target.context();
    const Result result = with_folders_made(context, target.path(), setting::durable(), [&] {
      return context.call(&FileSystem::rename, source.path().c_str(), target.path().c_str());
    });
    // A folder on the way may be a link to another disk.
    if (result == -EXDEV) return Store::move(from, to);
    source.context().check("move the file", result);
    if (setting::durable()) sync_folders_above(context, target.path());
  }

  std::string identity(std::string_view folder) const override {
    return (real_path(root_ + '/' + std::string(folder)) / "").native();
  }

  std::optional<Parent> parent() const override {
    // After a link, ".." does not undo the part before it.
    const bool has_dots = (root_ + '/').find("/../") != std::string::npos;
    const std::string root = has_dots ? absolute_path(identity("")) : root_;
    if (root.empty()) return std::nullopt;
    const std::string_view above = parent_of(root);
    return Parent{.store = std::make_shared<LocalStore>(std::string(above), read_only_, *system_),
                  .name = root.substr(above.size() + 1)};
  }

  bool is_link(std::string_view folder) override {
    if (folder.empty()) return false;
    const std::optional<FileStatus> status = status_of(KeyPath(checked(folder)));
    return status && S_ISLNK(status->st_mode);
  }

  // Links are removed, never followed: what they lead to is not the store's to erase.
  void erase_folder(std::string_view folder) override {
    check_writable(*this, folder);
    check_folder(folder, root_);
    const KeyPath path(context_of(folder));
    const std::optional<FileStatus> status = status_of(path);
    if (!status) return;
    if (folder.empty()) {
      erase_contents(path);
    } else if (S_ISDIR(status->st_mode)) {
      remove_tree(path);
    } else if (S_ISLNK(status->st_mode)) {
      remove_file(path);
    }
    if (setting::durable()) sync_folder(parent_of(folder));
  }

  FileContext context_of(std::string_view key) const { return {system_, root_, key}; }

 private:
  FileContext checked(std::string_view key) const {
    check_key(key, root_);
    if (key.ends_with(kLockSuffix)) {
      throw ArgumentError("names that end in '.__lock' are kept for lock files", root_, key);
    }
    return context_of(key);
  }

  // Returns whether the file was tiny.
  static bool use_file(const FileContext& context, File file, std::size_t i,
                       const UseSnapshot& use) {
    if (!file) {
      use(i, nullptr);
      return false;
    }
    const FileSnapshot snapshot(context, std::move(file));
    use(i, &snapshot);
    return snapshot.size() < kPage;
  }

  // Opens the keys from `begin` on, relative to the folder that they share. Returns false if they
  // must be opened by their whole paths, since the file system may have cached their absence.
  bool open_in_folder(std::span<const std::string> keys, std::size_t begin,
                      const UseSnapshot& use) const {
    const FileContext first = checked(keys[begin]);
    const std::string_view parent = parent_of(first.key);
    const KeyPath path(context_of(parent));
    const File folder = open_folder(first, path.path(), O_PATH);
    const Mount mount =
        folder ? folder.mount(folder.status()) : refuse_dangling_link(first, path.path());
    if (!mount.is_coherent()) return false;
    const std::size_t name_start = parent.empty() ? 0 : parent.size() + 1;
    TinyFiles tiny(use);
    bool expects_tiny = false;
    for (std::size_t i = begin; i < keys.size(); ++i) {
      const FileContext context = checked(keys[i]);
      const char* name = keys[i].c_str() + name_start;
      File file = folder ? open_for_reading(context, folder.descriptor(), name) : File();
      if (expects_tiny && file && tiny.add(*system_, file, i)) continue;
      tiny.flush();
      expects_tiny = use_file(context, std::move(file), i, use);
    }
    tiny.flush();
    return true;
  }

  void erase_contents(const KeyPath& folder) const {
    const std::string prefix = folder_prefix(folder.context().key);
    for (const FolderEntry& entry : read_folder(folder.context(), folder.path(), Links::kKeep)) {
      checkpoint();
      const KeyPath path(context_of(prefix + entry.name));
      if (entry.name.ends_with(kLockSuffix) && finish_writer(path.context().key, entry)) continue;
      if (entry.is_folder) {
        remove_tree(path);
      } else {
        remove_file(path);
      }
    }
  }

  void remove_tree(const KeyPath& folder) const {
    erase_contents(folder);
    const Result result = folder.context().call(&FileSystem::rmdir, folder.path().c_str());
    // ENOTEMPTY: something was written after the erasing, or NFS keeps a file that is still open.
    if (!is_gone(result) && result != -ENOTEMPTY) {
      folder.context().check("remove the folder", result);
    }
  }

  // If the entry is a claim or lock file, waits for its writer to finish, and erases that writer's
  // key. Returns false for any other entry.
  bool finish_writer(std::string_view name, const FolderEntry& entry) const {
    const std::string_view suffix = entry.is_folder ? kClaimSuffix : kLockSuffix;
    if (!name.ends_with(suffix) || !(entry.is_folder || setting::locking())) return false;
    name.remove_suffix(suffix.size());
    if (!is_valid_key(name)) return false;
    const KeyPath key(context_of(name));
    while (!Claim(key, {}).erase()) checkpoint();
    return true;
  }

  static void remove_file(const KeyPath& file) {
    const Result result = file.context().call(&FileSystem::unlink, file.path().c_str());
    if (!is_gone(result)) file.context().check("erase the file", result);
  }

  std::string root_;
  bool read_only_;
  FileSystem* system_;
  std::atomic<bool> has_links_ = true;
};

}  // namespace

std::optional<FileContext> local_context(const Store& store) {
  const auto* const local = dynamic_cast<const LocalStore*>(&store);
  return local != nullptr ? std::optional(local->context_of("")) : std::nullopt;
}

FolderListing list_with_work_files(Store& store, std::string_view folder) {
  const auto* const local = dynamic_cast<const LocalStore*>(&store);
  return local != nullptr ? local->list_files(folder) : store.list_folder(folder);
}

std::shared_ptr<Store> local_store(const std::filesystem::path& root, bool read_only,
                                   FileSystem& system) {
  return std::make_shared<LocalStore>(absolute_path(root), read_only, system);
}

std::shared_ptr<Store> local_store(const std::filesystem::path& root, bool read_only) {
  return local_store(root, read_only, FileSystem::native());
}

}  // namespace blazarr
