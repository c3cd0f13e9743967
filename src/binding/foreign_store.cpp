// A store of zarr-python as a `Store`.
//
// Theirs have no versions and no conditional writes. So a shard's index stands for its version, and
// is fetched again after each read by it; and writers of a key exclude each other within this
// process only.
#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <set>

#include "base/bytes.h"
#include "bridge_link.h"
#include "os/fork.h"
#include "runtime/parallel.h"
#include "runtime/semaphore.h"
#include "store/buffered_transaction.h"
#include "store/key.h"
#include "store_handle.h"
#include "text.h"

namespace blazarr::python {
namespace {

using Link = std::shared_ptr<const BridgeLink>;

void serve(const ReadRequest& request, ByteSpan bytes, std::uint64_t offset) {
  copy_bytes(bytes.subspan(request.offset - offset, request.into.size()), request.into.data());
}

class WholeValue final : public Snapshot {
 public:
  explicit WholeValue(ForeignBytes value) : value_(std::move(value)) {}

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
  ForeignBytes value_;
};

std::shared_ptr<const Snapshot> fetch_whole(const Link& link, std::string_view key) {
  std::optional<ForeignBytes> value = link->get(key);
  return value ? std::make_shared<WholeValue>(*std::move(value)) : nullptr;
}

// Nothing could tell whether two ranges are of one version, so the first read fetches them all.
class UnreadValue final : public Snapshot {
 public:
  UnreadValue(Link link, std::string_view key, std::uint64_t size)
      : link_(std::move(link)), key_(key), size_(size) {}

  std::uint64_t size() const override { return size_; }

  bool read(std::span<const ReadRequest> requests) const override {
    const std::lock_guard lock(fetching_);
    if (whole_ == nullptr) whole_ = fetch_whole(link_, key_);
    if (whole_ == nullptr) return false;
    if (whole_->size() == size_) return whole_->read(requests);
    // Starting again helps only if the size was that of an older version.
    const std::optional now = link_->open(key_, 0, 0);
    if (!now || now->size != size_) return false;
    throw StoreError(EIO, "the store gives a size that is not that of the value", link_->name(),
                     key_);
  }

 private:
  Link link_;
  std::string key_;
  std::uint64_t size_;
  mutable Semaphore fetching_{1};
  mutable std::shared_ptr<const Snapshot> whole_;
};

// The range that a store of zarr-python is asked for.
struct Ends {
  std::int64_t start = 0;
  std::int64_t end = 0;
};

// A value that is taken to be the same for as long as its first or last bytes are.
class IndexedValue final : public Snapshot {
 public:
  IndexedValue(Link link, std::string_view key, Ends ends, const BridgeLink::Opened& opened)
      : link_(std::move(link)),
        key_(key),
        ends_(ends),
        size_(opened.size),
        index_(opened.part.bytes.begin(), opened.part.bytes.end()) {}

  std::uint64_t size() const override { return size_; }
  bool reads_only_while_current() const override { return true; }

  bool is_current() const override {
    const std::optional opened = link_->open(key_, ends_.start, ends_.end);
    return opened && opened->size == size_ && std::ranges::equal(opened->part.bytes, index_);
  }

  bool read(std::span<const ReadRequest> requests) const override {
    const std::uint64_t index_offset = ends_.start < 0 ? size_ - index_.size() : 0;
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
    const std::optional index = link_->get_range(key_, ends_.start, ends_.end);
    return index && std::ranges::equal(index->bytes, index_);
  }

 private:
  bool fetch(const ReadRequest& request) const {
    try {
      const auto start = static_cast<std::int64_t>(request.offset);
      const std::optional range = link_->get_range(key_, start, start + std::ssize(request.into));
      if (!range || range->bytes.size() != request.into.size()) {
        throw StoreError(EIO, "the store did not give the range of bytes that it was asked for",
                         link_->name(), key_);
      }
      serve(request, range->bytes, request.offset);
      return true;
    } catch (const Error&) {
      // The range may lie past the end of a newer version.
      if (is_current()) throw;
      return false;
    }
  }

  Link link_;
  std::string key_;
  Ends ends_;
  std::uint64_t size_;
  std::vector<std::byte> index_;
};

// By key alone, since two objects may stand for one store.
class KeyLock {
 public:
  explicit KeyLock(const std::string& key) {
    while (!try_lock(key)) checkpoint();
  }
  KeyLock(const KeyLock&) = delete;
  KeyLock& operator=(const KeyLock&) = delete;
  ~KeyLock() {
    const std::lock_guard lock(table_.mutex);
    table_.held.erase(place_);
    table_.released.notify_all();
  }

 private:
  struct Table {
    std::mutex mutex;
    std::condition_variable released;
    std::set<std::string> held;
  };

  bool try_lock(const std::string& key) {
    std::unique_lock lock(table_.mutex);
    const auto is_free = [&] { return !table_.held.contains(key); };
    if (!table_.released.wait_for(lock, kCheckpointInterval, is_free)) return false;
    place_ = table_.held.insert(key).first;
    return true;
  }

  Table& table_ = per_process<Table>();
  std::set<std::string>::iterator place_;
};

class BridgedTransaction final : public BufferedTransaction {
 public:
  BridgedTransaction(Link link, std::string_view key) : link_(std::move(link)), key_(key) {}

  std::shared_ptr<const Snapshot> current() override {
    if (!current_) {
      if (!lock_) lock_.emplace(key_);
      current_ = fetch_whole(link_, key_);
    }
    return *current_;
  }

  bool commit() override {
    const std::vector<std::byte> bytes = end();
    return finish([&] { link_->put(key_, bytes); });
  }

  bool commit_erase() override {
    end();
    return finish([&] { link_->erase(key_); });
  }

 private:
  bool finish(FunctionRef<void()> change) {
    if (!lock_) lock_.emplace(key_);
    change();
    lock_.reset();
    return true;
  }

  Link link_;
  std::string key_;
  std::optional<KeyLock> lock_;
  std::optional<std::shared_ptr<const Snapshot>> current_;
};

class BridgedStore final : public Store {
 public:
  BridgedStore(Link link, std::uint64_t serial_number, int concurrency, Holds holds)
      : link_(std::move(link)),
        serial_number_(serial_number),
        concurrency_(concurrency),
        holds_(holds) {}

  std::string name() const override { return link_->name(); }
  bool read_only() const override { return false; }
  Holds holds() const override { return holds_; }
  int concurrency() const override { return concurrency_; }

  std::string identity(std::string_view folder) const override {
    return "zarr-python " + std::to_string(serial_number_) + ":/" + folder_prefix(folder);
  }

  std::shared_ptr<const Snapshot> open(std::string_view key) override { return open_for(key, {}); }

  std::shared_ptr<const Snapshot> open_for(std::string_view key, FirstRead first) override {
    check_key(key, link_->name());
    if (first.part == FirstRead::Part::kWhole) return fetch_whole(link_, key);
    const auto size = static_cast<std::int64_t>(std::min<std::uint64_t>(first.size, INT64_MAX));
    const Ends ends = first.part == FirstRead::Part::kEnd ? Ends{-size, 0} : Ends{0, size};
    std::optional opened = link_->open(key, ends.start, ends.end);
    if (!opened) return nullptr;
    const std::uint64_t got = opened->part.bytes.size();
    if (got == opened->size && got != first.size && got != 0) {
      return std::make_shared<WholeValue>(std::move(opened->part));
    }
    if (size == 0) return std::make_shared<UnreadValue>(link_, key, opened->size);
    // The size and the part came from different versions, or the store ignores ranges.
    if (got != first.size || got >= opened->size) return fetch_whole(link_, key);
    return std::make_shared<IndexedValue>(link_, key, ends, *opened);
  }

  std::unique_ptr<Transaction> begin(std::string_view key) override {
    check_key(key, link_->name());
    return std::make_unique<BridgedTransaction>(link_, key);
  }

  FolderListing list_folder(std::string_view folder) override {
    check_folder(folder, link_->name());
    return link_->list_folder(folder);
  }

  void list(std::string_view folder, const std::function<void(std::string_view)>& visit) override {
    check_folder(folder, link_->name());
    for (const std::string& key : link_->list_below(folder)) visit(key);
  }

  void erase_folder(std::string_view folder) override {
    check_folder(folder, link_->name());
    link_->erase_folder(folder);
  }

 private:
  Link link_;
  std::uint64_t serial_number_;
  int concurrency_;
  Holds holds_;
};

}  // namespace

void bind_bridge(nb::module_& module) {
  module.def("bridged_store", [](nb::object requests, const Name& name, std::uint64_t serial_number,
                                 int concurrency, int holds) {
    Link link = std::make_shared<BridgeLink>(std::move(requests), name.text);
    return StoreHandle{std::make_shared<BridgedStore>(std::move(link), serial_number,
                                                      std::max(concurrency, 1),
                                                      static_cast<Store::Holds>(holds))};
  });
}

}  // namespace blazarr::python
