// A zip file as a store. Its directory is read once, into a table of keys. Writes go to a spool and
// change only the table. `close()` then writes a new file and renames it over the old one, under a
// claim (see store/local/claim.h).

#include "store/zip/zip_store.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "os/paths.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"
#include "store/contract.h"
#include "store/local/claim.h"
#include "store/local/folder.h"
#include "store/local/spool.h"
#include "store/zip/zip_writer.h"

namespace blazarr {
namespace {

// Follows links from `name`, so that a write replaces the file and not a link to it.
KeyPath resolve(const std::string& name, FileSystem& system) {
  const std::string real = path_exists(name) ? real_path(name).native() : name;
  const std::string_view path = real;
  if (path.size() <= 1) throw StoreError(EISDIR, "a folder is in place of the file", "/");
  const std::string_view folder = parent_of(path);
  return KeyPath({&system, folder, path.substr(folder.size() + 1)});
}

ZipTable::Pointer find(const ZipTable::Map& entries, const std::string& key) {
  const auto found = entries.find(key);
  return found == entries.end() ? nullptr : found->second;
}

// Compares the bytes, since all values that end in their own CRC have the same CRC.
bool same_value(const ZipTable::Pointer& a, const ZipTable::Pointer& b) {
  if (!a || !b) return a == b;
  if (a->member.size != b->member.size) return false;
  const auto first = open_zip_entry(a);
  const auto second = open_zip_entry(b);
  Scratch scratch;
  for (std::uint64_t at = 0; at < first->size(); at += kMiB) {
    const std::size_t size = std::min(first->size() - at, kMiB);
    const MutableByteSpan both = scratch.reserve(2 * size);
    read_exactly(*first, at, both.first(size));
    read_exactly(*second, at, both.last(size));
    if (!std::ranges::equal(both.first(size), both.last(size))) return false;
  }
  return true;
}

class ZipStore final : public Store {
 public:
  ZipStore(std::string name, ZipMode mode, FileSystem& system)
      : name_(std::move(name)),
        path_(resolve(name_, system)),
        mode_(mode),
        original_file_(open_original()),
        original_(mode == ZipMode::kAppend ? entries_of(original_file_) : ZipTable::Map()),
        table_(read_only() ? entries_of(original_file_) : original_, read_only()) {}

  std::string name() const override { return name_; }
  bool read_only() const override { return mode_ == ZipMode::kRead; }

  std::shared_ptr<const Snapshot> open(std::string_view key) override {
    check_key(key, name_);
    return open_zip_entry(find_entry(key));
  }

  std::optional<std::uint64_t> peek_version(std::string_view key) override {
    const ZipTable::Pointer entry = find_entry(key);
    return entry ? entry->number() : 0;
  }

  std::unique_ptr<Transaction> begin(std::string_view key) override {
    check_writable(*this, key);
    check_key(key, name_);
    if (key.size() > UINT16_MAX)
      throw LimitError("a zip member's name is at most 65535 bytes", name_);
    require_writing(key);
    return std::make_unique<ZipTransaction>(*this, key);
  }

  FolderListing list_folder(std::string_view folder) override {
    check_folder(folder, name_);
    FolderListing listing = table_.list_folder(folder);
    require_open(folder);
    return listing;
  }

  void close() override {
    // A forked child has no writes of its own, and leaves the parent's to the parent.
    if (read_only() || forked()) {
      closed_ = true;
      table_.retire();
      return;
    }
    for (Backoff backoff; closing_.exchange(true);) backoff.wait();
    try {
      if (!closed_) publish(table_.seal());
    } catch (...) {
      table_.unseal();  // nothing is lost, and `close` may be tried again
      closing_ = false;
      throw;
    }
    closed_ = true;
    release_files();
    closing_ = false;
  }

 private:
  class ZipTransaction final : public Transaction {
   public:
    ZipTransaction(ZipStore& store, std::string_view key) : store_(store), key_(key) {}

    std::shared_ptr<const Snapshot> current() override {
      if (!expected_) expected_ = store_.find_entry(key_);
      return open_zip_entry(*expected_);
    }

    void append(ByteSpan bytes) override {
      state_.run([&] { value().append(bytes); });
    }

    void rewrite_start(ByteSpan bytes) override {
      state_.run([&] { value().rewrite_start(bytes); });
    }

    bool commit() override {
      state_.end();
      auto entry = std::make_shared<ZipEntry>();
      entry->member = {.key = key_, .stored_size = value().size(), .size = value().size()};
      entry->spooled = value_;
      return commit_entry(std::move(entry));
    }

    bool commit_erase() override {
      state_.end();
      return commit_entry(nullptr);
    }

   private:
    SpooledValue& value() {
      store_.require_writing(key_);
      if (!value_) value_ = std::make_shared<SpooledValue>(store_.spool());
      return *value_;
    }

    bool commit_entry(ZipTable::Pointer entry) {
      store_.require_writing(key_);
      const CommitResult result = store_.table_.commit(key_, std::move(entry), expected_);
      if (result == CommitResult::kSealed) store_.throw_closed(key_);
      return result == CommitResult::kDone;
    }

    ZipStore& store_;
    std::string key_;
    std::optional<ZipTable::Pointer> expected_;
    std::shared_ptr<SpooledValue> value_;
    TransactionState state_;
  };

  bool forked() const { return generation_ != fork_generation(); }

  [[noreturn]] void throw_closed(std::string_view key) const {
    throw StoreError(EBADF, "the zip store has been closed", name_, key);
  }

  void require_open(std::string_view key) const {
    if (closed_) throw_closed(key);
  }

  void require_writing(std::string_view key) const {
    require_open(key);
    if (forked()) {
      throw StoreError(EBADF, "only the process that opened a zip store can write to it", name_,
                       key);
    }
  }

  ZipTable::Pointer find_entry(std::string_view key) const {
    ZipTable::Pointer entry = table_.find(key);
    require_open(key);  // afterwards, since closing empties the table
    return entry;
  }

  // Returns null if the file is absent and the mode allows that.
  std::shared_ptr<const KeptFile> open_file() const {
    auto file = KeptFile::open(path_.context());
    if (file && mode_ == ZipMode::kCreate) throw StoreError(EEXIST, "the file exists", name_);
    if (!file && read_only()) throw StoreError(ENOENT, "there is no such file", name_);
    return file;
  }

  std::shared_ptr<const KeptFile> open_original() const {
    auto file = open_file();
    return mode_ == ZipMode::kOverwrite ? nullptr : file;
  }

  ZipTable::Map entries_of(const std::shared_ptr<const KeptFile>& file) const {
    // A writer accepts an empty file, which is what `mkstemp` and the like hand out.
    if (!file || (file->size() == 0 && !read_only())) return {};
    return read_zip_entries(std::make_shared<ZipArchive>(ZipArchive{name_, file}));
  }

  std::shared_ptr<Spool> spool() {
    {
      const LeafLock lock(this);
      if (spool_) return spool_;
    }
    const auto made = std::make_shared<Spool>(path_);
    const LeafLock lock(this);
    if (!spool_) spool_ = made;
    return spool_;
  }

  void publish(const ZipTable::Map& entries) const {
    if (original_file_ && original_file_->size() > 0 && entries == original_) return;
    while (!try_publish(entries)) checkpoint();
    if (setting::durable()) sync_folders_above(path_.context(), path_.path());
  }

  bool try_publish(const ZipTable::Map& entries) const {
    const bool appending = mode_ == ZipMode::kAppend;
    Claim claim(path_, {.durable = setting::durable()});
    const std::shared_ptr<const KeptFile> latest = open_file();
    if (latest) claim.file().set_permissions(latest->permissions() | S_IWUSR);
    if (appending && !(original_file_ && original_file_->is_current())) {
      write_zip(merged(entries, entries_of(latest)), path_.path(), claim.file());
    } else {
      write_zip(entries, path_.path(), claim.file());
    }
    return latest ? claim.replace() : claim.create();
  }

  // Applies this store's changes to what another writer has made of the file meanwhile.
  ZipTable::Map merged(const ZipTable::Map& ours, ZipTable::Map theirs) const {
    const auto apply = [&](const std::string& key) {
      const ZipTable::Pointer before = find(original_, key);
      const ZipTable::Pointer after = find(ours, key);
      if (before == after) return;
      const ZipTable::Pointer other = find(theirs, key);
      if (!same_value(other, before) && !same_value(other, after)) {
        throw StoreError(EBUSY,
                         "another writer has changed this key since the zip file was opened. The "
                         "file keeps that writer's changes, and has none from this store",
                         name_, key);
      }
      theirs.erase(key);
      if (after) theirs.emplace(key, after);
    };
    for (const auto& entry : ours) apply(entry.first);
    for (const auto& entry : original_) {
      if (!ours.contains(entry.first)) apply(entry.first);
    }
    return theirs;
  }

  // Gives back the disk space of the spool and of the replaced file.
  void release_files() {
    table_.retire();
    // Freed after the lock is released.
    std::shared_ptr<const KeptFile> file;
    ZipTable::Map entries;
    std::shared_ptr<Spool> spool;
    const LeafLock lock(this);
    file.swap(original_file_);
    entries.swap(original_);
    spool.swap(spool_);
  }

  std::string name_;
  KeyPath path_;
  ZipMode mode_;
  std::uint64_t generation_ = fork_generation();
  std::shared_ptr<const KeptFile> original_file_;
  ZipTable::Map original_;  // what an append started from
  ZipTable table_;
  // Guarded by `LeafLock(this)`, under which `release_files` also clears the two originals.
  std::shared_ptr<Spool> spool_;
  std::atomic<bool> closing_ = false;
  std::atomic<bool> closed_ = false;
};

}  // namespace

std::shared_ptr<Store> zip_store(const std::filesystem::path& file, ZipMode mode,
                                 FileSystem& system) {
  return std::make_shared<ZipStore>(absolute_path(file), mode, system);
}

std::shared_ptr<Store> zip_store(const std::filesystem::path& file, ZipMode mode) {
  return zip_store(file, mode, FileSystem::native());
}

}  // namespace blazarr
