// A store of zarr-python as a `Store`.
//
// Such a store has no versions and no conditional writes. So a shard's index stands for the shard's
// version, and is fetched again after each read that relied on it. The writers of a key exclude
// each other only within this process.
#include <algorithm>
#include <set>

#include "base/bytes.h"
#include "binding/internal.h"
#include "runtime/parallel.h"
#include "runtime/semaphore.h"
#include "runtime/settings.h"
#include "store/buffered_transaction.h"
#include "store/key.h"

namespace blazarr::binding {
namespace {

using Foreign = std::shared_ptr<const ForeignStore>;

// Fills a request from `bytes`, which start at `offset` in the value.
void serve(const ReadRequest& request, ByteSpan bytes, std::uint64_t offset) {
  copy_bytes(bytes.subspan(request.offset - offset, request.into.size()), request.into.data());
}

class WholeValue final : public Snapshot {
 public:
  explicit WholeValue(ForeignStore::Bytes value) : value_(std::move(value)) {}

  std::uint64_t size() const override { return value_.bytes.size(); }
  std::optional<ByteSpan> in_memory() const override { return value_.bytes; }

  bool read(std::span<const ReadRequest> requests) const override {
    for (const ReadRequest& request : requests) {
      check_within(request, size());
      serve(request, value_.bytes, 0);
    }
    return true;
  }

 private:
  ForeignStore::Bytes value_;
};

std::shared_ptr<const Snapshot> fetch_whole(const Foreign& foreign, std::string_view key) {
  std::optional<ForeignStore::Bytes> value = foreign->get(key);
  return value ? std::make_shared<WholeValue>(*std::move(value)) : nullptr;
}

// A value of which only the size is known. Nothing could tell whether two of its ranges are of one
// version, so the first read fetches the whole value.
class UnreadValue final : public Snapshot {
 public:
  UnreadValue(Foreign foreign, std::string_view key, std::uint64_t size)
      : foreign_(std::move(foreign)), key_(key), size_(size) {}

  std::uint64_t size() const override { return size_; }

  bool read(std::span<const ReadRequest> requests) const override {
    const std::lock_guard lock(fetching_);
    if (whole_ == nullptr) whole_ = fetch_whole(foreign_, key_);
    if (whole_ == nullptr) return false;
    if (whole_->size() == size_) return whole_->read(requests);
    // Starting again helps only if the size was that of an older version.
    const std::optional now = foreign_->open(key_, 0, 0);
    if (!now || now->size != size_) return false;
    throw StoreError(EIO, "the store gives a size that is not that of the value", foreign_->name(),
                     key_);
  }

 private:
  Foreign foreign_;
  std::string key_;
  std::uint64_t size_;
  mutable Semaphore fetching_{1};
  // Guarded by `fetching_`.
  mutable std::shared_ptr<const Snapshot> whole_;
};

// A range of bytes, as `ForeignStore::get_range` takes it.
struct Range {
  std::int64_t start = 0;
  std::int64_t end = 0;
};

// A value that counts as unchanged for as long as its index, its first or last bytes, is unchanged.
class IndexedValue final : public Snapshot {
 public:
  IndexedValue(Foreign foreign, std::string_view key, Range range,
               const ForeignStore::Opened& opened)
      : foreign_(std::move(foreign)),
        key_(key),
        range_(range),
        size_(opened.size),
        index_(opened.part.bytes.begin(), opened.part.bytes.end()) {}

  std::uint64_t size() const override { return size_; }
  bool reads_only_while_current() const override { return true; }

  bool is_current() const override {
    const std::optional opened = foreign_->open(key_, range_.start, range_.end);
    return opened && opened->size == size_ && std::ranges::equal(opened->part.bytes, index_);
  }

  bool read(std::span<const ReadRequest> requests) const override {
    const std::uint64_t index_offset = range_.start < 0 ? size_ - index_.size() : 0;
    bool fetched = false;
    for (const ReadRequest& request : requests) {
      check_within(request, size_);
      const std::uint64_t end = request.offset + request.into.size();
      if (request.offset >= index_offset && end <= index_offset + index_.size()) {
        serve(request, index_, index_offset);
      } else if (!request.into.empty()) {
        if (!fetch(request)) return false;
        fetched = true;
      }
    }
    if (!fetched) return true;
    const std::optional index = foreign_->get_range(key_, range_.start, range_.end);
    return index && std::ranges::equal(index->bytes, index_);
  }

 private:
  bool fetch(const ReadRequest& request) const {
    try {
      const auto start = static_cast<std::int64_t>(request.offset);
      const std::optional got = foreign_->get_range(key_, start, start + std::ssize(request.into));
      if (!got || got->bytes.size() != request.into.size()) {
        throw StoreError(EIO, "the store did not give the range of bytes that it was asked for",
                         foreign_->name(), key_);
      }
      serve(request, got->bytes, request.offset);
      return true;
    } catch (const Error&) {
      // The range may lie past the end of a newer version.
      if (is_current()) throw;
      return false;
    }
  }

  Foreign foreign_;
  std::string key_;
  Range range_;
  std::uint64_t size_;
  std::vector<std::byte> index_;
};

// Excludes this process's other writers of a key. It ignores which store the key is in, since two
// objects may stand for one store.
class KeyLock {
 public:
  explicit KeyLock(const std::string& key) {
    const MutexLock lock(table_.mutex);
    wait_with_checkpoints(table_.released, table_.mutex,
                          [&]() REQUIRES(table_.mutex) { return !table_.held.contains(key); });
    place_ = table_.held.insert(key).first;
  }
  KeyLock(const KeyLock&) = delete;
  KeyLock& operator=(const KeyLock&) = delete;
  ~KeyLock() {
    const MutexLock lock(table_.mutex);
    table_.held.erase(place_);
    table_.released.notify_all();
  }

 private:
  struct Table {
    Mutex mutex;
    CondVar released;
    std::set<std::string> held GUARDED_BY(mutex);
  };

  Table& table_ = per_process<Table>();
  std::set<std::string>::iterator place_;
};

class ForeignTransaction final : public BufferedTransaction {
 public:
  ForeignTransaction(Foreign foreign, std::string_view key)
      : foreign_(std::move(foreign)), key_(key) {}

  std::shared_ptr<const Snapshot> current() override {
    if (!current_) {
      if (!lock_) lock_.emplace(key_);
      current_ = fetch_whole(foreign_, key_);
    }
    return *current_;
  }

  bool commit() override {
    const std::vector<std::byte> bytes = end();
    return finish([&] { foreign_->put(key_, bytes); });
  }

  bool commit_erase() override {
    end();
    return finish([&] { foreign_->erase(key_); });
  }

 private:
  bool finish(FunctionRef<void()> change) {
    if (!lock_) lock_.emplace(key_);
    change();
    lock_.reset();
    return true;
  }

  Foreign foreign_;
  std::string key_;
  std::optional<KeyLock> lock_;
  std::optional<std::shared_ptr<const Snapshot>> current_;
};

class AdaptedStore final : public Store {
 public:
  AdaptedStore(Foreign foreign, std::uint64_t serial_number, int concurrency, Holds holds)
      : foreign_(std::move(foreign)),
        serial_number_(serial_number),
        concurrency_(concurrency),
        holds_(holds) {}

  std::string name() const override { return foreign_->name(); }
  bool read_only() const override { return false; }
  Holds holds() const override { return holds_; }
  int concurrency() const override { return concurrency_; }

  std::string identity(std::string_view folder) const override {
    return "zarr-python " + std::to_string(serial_number_) + ":/" + folder_prefix(folder);
  }

  std::shared_ptr<const Snapshot> open(std::string_view key) override { return open_for(key, {}); }

  std::shared_ptr<const Snapshot> open_for(std::string_view key, FirstRead first) override {
    check_key(key, foreign_->name());
    if (first.part == FirstRead::Part::kWhole) return fetch_whole(foreign_, key);
    if (first.offset > 0) first = {};
    const auto size = static_cast<std::int64_t>(std::min<std::uint64_t>(first.size, INT64_MAX));
    const Range range = first.part == FirstRead::Part::kEnd ? Range{-size, 0} : Range{0, size};
    std::optional opened = foreign_->open(key, range.start, range.end);
    if (!opened) return nullptr;
    const std::uint64_t got = opened->part.bytes.size();
    if (got == opened->size && got != first.size && got != 0) {
      return std::make_shared<WholeValue>(std::move(opened->part));
    }
    if (size == 0) return std::make_shared<UnreadValue>(foreign_, key, opened->size);
    // The size and the part came from different versions, or the store ignores ranges.
    if (got != first.size || got >= opened->size) return fetch_whole(foreign_, key);
    return std::make_shared<IndexedValue>(foreign_, key, range, *opened);
  }

  std::unique_ptr<Transaction> begin(std::string_view key) override {
    check_key(key, foreign_->name());
    return std::make_unique<ForeignTransaction>(foreign_, key);
  }

  FolderListing list_folder(std::string_view folder) override {
    check_folder(folder, foreign_->name());
    return foreign_->list_folder(folder);
  }

  void list(std::string_view folder, const std::function<void(std::string_view)>& visit) override {
    check_folder(folder, foreign_->name());
    for (const std::string& key : foreign_->list_below(folder)) visit(key);
  }

  void erase_folder(std::string_view folder) override {
    check_folder(folder, foreign_->name());
    foreign_->erase_folder(folder);
  }

 private:
  Foreign foreign_;
  std::uint64_t serial_number_;
  int concurrency_;
  Holds holds_;
};

class ComputedStore final : public Store {
 public:
  ComputedStore(std::string name, MakeValue get) : name_(std::move(name)), get_(std::move(get)) {}

  std::string name() const override { return name_; }
  bool read_only() const override { return true; }
  // As on a server, a part of a value costs as much as the whole.
  int concurrency() const override { return setting::threads() + 1; }

  std::shared_ptr<const Snapshot> open(std::string_view key) override {
    std::optional<ForeignStore::Bytes> value = get_(key);
    return value ? std::make_shared<WholeValue>(*std::move(value)) : nullptr;
  }

  std::unique_ptr<Transaction> begin(std::string_view key) override {
    throw ReadOnlyError("the store is read-only", name_, key);
  }

  FolderListing list_folder(std::string_view folder) override {
    throw UnsupportedError("the store cannot list its keys", name_, folder);
  }

 private:
  std::string name_;
  MakeValue get_;
};

}  // namespace

std::shared_ptr<Store> computed_store(std::string name, MakeValue get) {
  return std::make_shared<ComputedStore>(std::move(name), std::move(get));
}

std::shared_ptr<Store> adapt_store(std::shared_ptr<const ForeignStore> foreign,
                                   std::uint64_t serial_number, int concurrency,
                                   Store::Holds holds) {
  return std::make_shared<AdaptedStore>(std::move(foreign), serial_number, std::max(concurrency, 1),
                                        holds);
}

}  // namespace blazarr::binding
