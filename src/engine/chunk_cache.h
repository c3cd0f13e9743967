// The cache of decoded chunks.
//
// A chunk enters on probation, and is protected once it is used again; eviction takes from
// probation first. A use that starts further on in the chunk than the last only continues a scan,
// and does not count. A chunk that comes back soon after its eviction is protected at once, so a
// new working set displaces an old one.
//
// A write makes every cache forget its chunks after the commit. A read that was under way by then
// may hold the old version, so it is told too, and keeps that object out of the cache.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <unordered_set>

#include "blazarr/cache.h"
#include "runtime/arena.h"

namespace blazarr {

// What a read may do to make room for its chunks.
enum class Admission : std::uint8_t {
  kOrdinary,
  // It is larger than the cache: it evicts only what has lain idle through earlier scans, and its
  // uses protect nothing.
  kScan,
  // The user says that these chunks will be needed.
  kPrefetch,
};

struct CacheKey {
  // The identity of the array's folder, and the object's key within it.
  std::string object;
  std::int64_t slot = 0;
  // An entry under the same object and slot but with another fingerprint is out of date.
  std::size_t fingerprint = 0;

  bool operator<(const CacheKey& other) const {
    const int order = object.compare(other.object);
    return order != 0 ? order < 0 : slot < other.slot;
  }
};

class Cache::State {
 public:
  class Pin;
  class Session;

  explicit State(std::uint64_t capacity);

  std::uint64_t capacity() const { return capacity_; }
  std::uint64_t bytes() const;

  // With no slots, all of the object's.
  void forget_object(const std::string& object, std::optional<std::span<const std::int64_t>> slots);
  void forget_folder(const std::string& folder);
  void clear();

 private:
  enum class Queue : std::uint8_t { kProbation, kProtected, kForgotten };

  struct Entry {
    CacheKey key;
    // How many scans had begun when it was last used.
    std::uint64_t last_scan = 0;
    // The process that is loading it, until it is ready.
    std::optional<std::uint64_t> loader = {};
    // Empty for an absent chunk.
    MutableByteSpan block = {};
    // Where in the chunk the last use started.
    std::int64_t last_use = -1;
    int pins = 0;
    Queue queue = Queue::kProbation;
  };
  // The most recently used first.
  using Entries = std::list<Entry>;
  using Index = std::map<CacheKey, Entries::iterator>;

  // A read that is under way, and what has changed since it began.
  struct Reader {
    std::string folder;
    std::unordered_set<std::string> changed = {};
    bool all_changed = false;
  };

  // These are called with the lock held.
  Entries& list_of(Queue queue);
  void move_to(Queue queue, Entries::iterator entry);
  void protect(Entries::iterator entry);
  Index::iterator forget(Index::iterator place);
  void unpin(Entries::iterator entry);
  bool evict_one(Admission admission);
  void remember_evicted(const Entry& entry);

  std::uint64_t capacity_;
  std::size_t max_entries_;
  Arena arena_;
  Index index_;
  Entries probation_;
  Entries protected_;
  // Out of the index, and still pinned.
  Entries forgotten_;
  std::uint64_t protected_bytes_ = 0;
  // The hashes and sizes of what probation evicted last, a cache's worth.
  std::deque<std::pair<std::size_t, std::size_t>> evicted_;
  std::unordered_multiset<std::size_t> evicted_hashes_;
  std::uint64_t evicted_bytes_ = 0;
  std::list<Reader> readers_;
  std::uint64_t scans_ = 0;
};

// Keeps a chunk's memory in place. One that is dropped unpublished gives up its claim.
class Cache::State::Pin {
 public:
  Pin(Pin&& other) noexcept;
  Pin& operator=(Pin&&) = delete;
  ~Pin();

  // Whether the holder is to load the chunk, while other threads wait.
  bool must_load() const { return must_load_; }
  // The decoded chunk, or null if it is absent.
  const std::byte* data() const { return entry_->block.data(); }

  // Room to decode into. Empty if the cache has none.
  MutableByteSpan allocate(std::size_t size);
  void publish(std::int64_t use);

 private:
  friend class Session;
  Pin(State& cache, Entries::iterator entry, Admission admission, bool must_load);

  State* cache_;
  Entries::iterator entry_;
  Admission admission_;
  bool must_load_;
};

// One read's use of the cache. It begins before the read opens anything. Thread-safe.
class Cache::State::Session {
 public:
  Session(State& cache, const std::string& folder, Admission admission);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // The chunk, if it is ready.
  std::optional<Pin> find(const CacheKey& key);
  // The chunk, after waiting for another thread's load, or else the duty to load it. Nothing if it
  // cannot be kept. The caller holds no other such duty.
  std::optional<Pin> find_or_claim(const CacheKey& key);
  // Counts a use of a chunk that was found, which starts at that offset in it.
  void touch(const Pin& pin, std::int64_t use);

 private:
  // These are called with the lock held.
  std::optional<Entries::iterator> lookup(const CacheKey& key);
  std::optional<Pin> claim(const CacheKey& key);

  State& cache_;
  Admission admission_;
  std::list<Reader>::iterator reader_;
};

}  // namespace blazarr
