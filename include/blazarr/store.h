// Where bytes live. Derive from `Store` to add a kind of storage.
//
// A key is a relative path with `/` between its parts, none of which is empty, `.` or `..`.
// An absent key and a conflict with another writer are return values. Every other failure is a
// `StoreError`. Stores and snapshots are thread-safe; a transaction takes one call at a time.
// A snapshot may outlive its store, and a transaction may not.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "blazarr/common.h"

namespace blazarr {

struct ReadRequest {
  std::uint64_t offset = 0;
  MutableByteSpan into;
};

/// The part of a value that will be read first. A remote store fetches it with the request that
/// opens the key, and serves the reads that lie within it from memory.
struct FirstRead {
  enum class Part : std::uint8_t {
    kStart,
    kEnd,
    kWhole,  ///< unless the value is larger than `size`
  };

  Part part = Part::kStart;
  /// It may be more than the value has.
  std::uint64_t size = 0;
  /// Where a `kStart` begins.
  std::uint64_t offset = 0;
};

/// One version of the value of a key. All that is read through it comes from that version.
class BLAZARR_API Snapshot {
 public:
  /// When this version was written and opened, by the store's clock and only as exact as that. A
  /// version that is written later than `opened` has a `written` that is no earlier.
  struct Times {
    std::chrono::system_clock::time_point written;
    std::chrono::system_clock::time_point opened;
  };

  virtual ~Snapshot() = default;

  virtual std::uint64_t size() const = 0;

  /// Fills every request, each of which lies within `size()`. False if this version can no longer
  /// be had: the caller then starts again with a new snapshot.
  [[nodiscard]] virtual bool read(std::span<const ReadRequest> requests) const = 0;

  /// The whole value, if it is in memory already. That saves the copy of a `read`.
  virtual std::optional<ByteSpan> in_memory() const { return std::nullopt; }

  /// Whether this is still the key's latest version, so that a later call may use it again.
  virtual bool is_current() const { return false; }

  /// Whether every `read` of bytes outside the `FirstRead` fails once the key has another version.
  /// A caller that will read then skips the request that `is_current` may cost.
  virtual bool reads_only_while_current() const { return false; }

  /// False if holding it between calls would harm other clients, as an open file does on NFS.
  virtual bool may_be_kept() const { return true; }

  /// A number that only snapshots of the key with the same bytes share, or 0 if the store cannot
  /// tell. Caches use it to keep the versions of a shard apart.
  virtual std::uint64_t version() const { return 0; }

  /// A text that names these bytes in every process, as a strong ETag does. Empty if there is none.
  virtual std::string etag() const { return {}; }

  /// A read uses these times to notice a replaced array. Nothing if the store does not tell them.
  virtual std::optional<Times> times() const { return std::nullopt; }
};

/// Replaces or erases the value of one key, all at once or not at all. If it is dropped without a
/// commit, nothing changes. It ends with its commit or its first failure. From its first use it may
/// make other writers of the key wait, so keep it short.
class BLAZARR_API Transaction {
 public:
  /// What the new value is. A write of chunks can be repeated, so its commit may also fail after it
  /// has taken effect.
  enum class Contents : std::uint8_t {
    kDocument,       ///< the default, for which a store takes the most care
    kNewChunks,      ///< nothing of the old value is carried over
    kMergedChunks,   ///< the old value, with some of it changed
    kCountedChunks,  ///< a stream's progress record will count them: they must survive a power cut
  };

  virtual ~Transaction() = default;

  /// Lets the store skip work. It comes before all other calls.
  virtual void set_contents(Contents /*contents*/) {}

  /// The value that is being replaced, or null. Calling this, before any `append`, makes the commit
  /// conditional on the key still having that version.
  virtual std::shared_ptr<const Snapshot> current() = 0;

  /// As `current`, for a caller that knows what it will read.
  virtual std::shared_ptr<const Snapshot> current_for(FirstRead /*first*/) { return current(); }

  /// Adds to the end of the new value.
  virtual void append(ByteSpan bytes) = 0;

  /// Says, before any `append`, how much `rewrite_start` will replace. A store that sends a value
  /// while it is appended then holds back just that. Otherwise it holds back at least 5 MiB.
  virtual void expect_rewrite(std::uint64_t /*size*/) {}

  /// Replaces the first bytes of what was appended, for an index that precedes its data.
  virtual void rewrite_start(ByteSpan bytes) = 0;

  /// Publishes the new value. False if another writer came first: the caller then starts again.
  [[nodiscard]] virtual bool commit() = 0;

  /// Erases the key instead, under the same condition.
  [[nodiscard]] virtual bool commit_erase() = 0;

  /// False if `commit_erase` might now erase another writer's value, since the store cannot keep
  /// the condition for it. The engine then commits a chunk or shard that holds only the fill value.
  virtual bool erases_safely() const { return true; }
};

/// The names directly inside a folder.
struct FolderListing {
  std::vector<std::string> keys;
  std::vector<std::string> folders;
};

/// What one request to a store costs. The engine sizes and merges its requests by it.
struct RequestCost {
  /// The time until the first byte comes.
  std::chrono::microseconds latency = {};
  /// The size above which a request is better cut in parts.
  std::uint64_t useful_bytes = 0;
  /// If not 0, a snapshot fetches a larger read as ranges of this size, side by side and all of its
  /// version. Unlike the other two, this may change while the store is in use.
  std::uint64_t range_bytes = 0;
};

struct RangeInFile {
  /// A hash of the file's address.
  std::uint64_t file = 0;
  ByteRange range = {};
};

class BLAZARR_API Store {
 public:
  /// A store whose root is one folder up, and the name that a store's root has in it.
  struct Parent {
    std::shared_ptr<Store> store;
    std::string name;
  };

  /// What a store can be given.
  enum class Holds : std::uint8_t {
    kAnything,
    kZarr,   ///< only chunks and valid documents
    kZarr3,  ///< the same in format 3 alone, and a chunk only after its array's document
  };

  Store();
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  /// What errors and representations call this store. It holds no secret.
  virtual std::string name() const = 0;

  virtual bool read_only() const = 0;

  virtual Holds holds() const { return Holds::kAnything; }

  /// How many requests a remote store has in flight at most, which is a limit that it keeps itself.
  /// The engine calls such a store from enough threads to reach it, none of them a worker of the
  /// CPU pool, and prefers few large requests. Zero for a store that answers without waiting.
  virtual int concurrency() const { return 0; }
  /// By default: 10 ms and 16 MiB if the store has a `concurrency`, and else no latency and 1 MiB.
  virtual RequestCost request_cost() const;

  /// The key's latest version, or null if it has none.
  virtual std::shared_ptr<const Snapshot> open(std::string_view key) = 0;

  /// As `open`, for a caller that knows what it will read.
  virtual std::shared_ptr<const Snapshot> open_for(std::string_view key, FirstRead /*first*/) {
    return open(key);
  }

  /// Calls `use(i, snapshot)` for each of `keys`, with null for an absent one. A store overrides
  /// this where a batch is cheaper than its keys one by one.
  virtual void open_each(std::span<const std::string> keys,
                         const std::function<void(std::size_t, const Snapshot*)>& use);

  /// A number that changes whenever the key's value does, if the store can tell that without a
  /// request. It is 0 while the key is absent, or too new to be told from its next version.
  virtual std::optional<std::uint64_t> peek_version(std::string_view /*key*/) {
    return std::nullopt;
  }

  /// Whether the key's latest version has that `Snapshot::etag`.
  virtual bool has_etag(std::string_view key, std::string_view etag);

  /// Whether values may be ranges of larger files. `open_each` then fetches keys that lie one after
  /// another in a file with one request, and `place_of` tells where they lie.
  virtual bool holds_ranges() const { return false; }
  virtual std::optional<RangeInFile> place_of(std::string_view /*key*/) { return std::nullopt; }

  /// Starts to change a key. Throws `ReadOnlyError` on a store that is read-only.
  virtual std::unique_ptr<Transaction> begin(std::string_view key) = 0;

  /// Throws `StoreError` if the store would refuse any conditional commit of `key`. Call it before
  /// erasing what such a commit is to replace.
  virtual void check_conditional_writes(std::string_view /*key*/) {}

  /// What is directly in `folder` (`""` is the root), in any order. An absent folder is empty.
  virtual FolderListing list_folder(std::string_view folder) = 0;

  /// Calls `visit` with each key below `folder`, relative to that folder, in any order.
  virtual void list(std::string_view folder, const std::function<void(std::string_view)>& visit);

  /// Whether `folder` is only a link to another, so that `erase_folder` removes just the link.
  virtual bool is_link(std::string_view /*folder*/) { return false; }

  /// Erases every key below `folder`.
  virtual void erase_folder(std::string_view folder);

  /// Makes the commits to the keys directly in `folder`, and its subfolders' names, survive a power
  /// cut.
  virtual void sync_folder(std::string_view /*folder*/) {}

  /// Gives the value of `from` to `to`, which counts as written now, and erases `from`. It need not
  /// exclude other writers of the two. Throws `StoreError` if `from` is absent.
  virtual void move(std::string_view from, std::string_view to);

  /// The store one folder up, or nothing at the top or if this store cannot reach there. Through
  /// it, a change to a node updates the consolidated metadata of groups outside the node's store.
  virtual std::optional<Parent> parent() const { return std::nullopt; }

  /// A name for `folder` that ends in `/` and starts with its parent's. Caches take folders with
  /// equal names for one, whichever store reaches them. By default, no two stores share any.
  virtual std::string identity(std::string_view folder) const;

  /// Finishes the writing of a store that needs it, as a zip file does.
  virtual void close() {}

  /// The whole value of a key. Throws `LimitError`, before reading, if it is over `max_size`.
  std::optional<std::string> get(std::string_view key, std::uint64_t max_size = UINT64_MAX);
  void put(std::string_view key, std::string_view value);
  void erase(std::string_view key,
             Transaction::Contents contents = Transaction::Contents::kDocument);

 private:
  std::uint64_t serial_number_;
};

/// A folder of files, which need not exist until something is written.
BLAZARR_API std::shared_ptr<Store> local_store(const std::filesystem::path& root,
                                               bool read_only = false);

BLAZARR_API std::shared_ptr<Store> memory_store();

enum class ZipMode : std::uint8_t {
  kRead,
  kAppend,     ///< keeps the members of the file, if there is one
  kOverwrite,  ///< starts empty
  kCreate,     ///< starts empty, and refuses a file that exists
};

/// A zip file, as it is when opened. Writes are acknowledged by `close()`; until then the old file
/// stays whole, and a store that is dropped without it changes nothing. `kAppend` keeps what others
/// have appended meanwhile, and `close()` fails if they changed the same key.
BLAZARR_API std::shared_ptr<Store> zip_store(const std::filesystem::path& file,
                                             ZipMode mode = ZipMode::kRead);

}  // namespace blazarr
