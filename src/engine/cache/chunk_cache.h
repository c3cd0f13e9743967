// The cache of decoded chunks.
//
// The index is split into parts, each with its own lock, so hits on different chunks share nothing.
// A miss takes one more lock, to get memory. On many cores a large cache's memory is split too,
// into partitions that each evict by themselves. No thread holds two locks.
//
// After its commit, a write makes every cache forget the chunks that it changed. A read that is
// running by then may hold the old version, so it is told too, and keeps that object out of the
// cache. The write tells reads before it searches the index, and a read enters its chunk in the
// index before it asks what has changed, so one of the two always sees the other.
//
// Writes by other processes go unnoticed. So a chunk remembers the version of its shard, and a read
// takes all the chunks of a shard, cached or not, from one version.
#pragma once

#include <array>
#include <deque>
#include <list>
#include <optional>

#include "blazarr/cache.h"
#include "engine/cache/disk_cache.h"
#include "engine/cache/eviction.h"

namespace blazarr {

// What a read may evict to make space for its chunks.
enum class Admission : std::uint8_t {
  kOrdinary,
  // A scan is a read that is larger than the cache. It evicts only chunks that went unused through
  // earlier scans, and its uses protect no chunk.
  kScan,
  // The user says that these chunks will be needed.
  kPrefetch,
};

class Cache::State {
 public:
  class Pin;
  class Session;

  explicit State(std::uint64_t capacity, std::shared_ptr<DiskCache> disk = nullptr);

  // Null if there is none.
  DiskCache* disk() const { return disk_.get(); }

  std::uint64_t capacity() const { return capacity_; }
  std::uint64_t bytes() const;

  // Forgets the chunks in `slots`, or without them all of the object's chunks.
  void forget_object(const std::string& object, std::optional<std::span<const std::int64_t>> slots);
  void forget_folder(const std::string& folder);
  void clear();

 private:
  // A `LeafLock` on the part guards its map. The map may still list a chunk that has just been
  // evicted, which can no longer be pinned.
  struct alignas(64) IndexPart : std::map<CacheKey, std::shared_ptr<CachedChunk>> {};

  // A read that is under way, and what has changed since its first miss.
  struct ActiveRead {
    std::string folder;
    std::unordered_set<std::string> changed = {};
    bool all_changed = false;
    // Whether either of those is set. It is read without the lock.
    std::atomic<bool> has_changes = false;
  };

  // A `LeafLock` on the partition guards it.
  struct alignas(64) Partition : EvictingAllocator {
    using EvictingAllocator::EvictingAllocator;
  };

  IndexPart& part_of(const CacheKey& key) { return index_[key.hash() % index_.size()]; }
  // Forgets the chunks from `first` on, as long as their keys are `unwanted`.
  template <class Unwanted>
  void forget_from(std::span<IndexPart> parts, const CacheKey& first, const Unwanted& unwanted);
  void forget(CachedChunk& chunk);
  void free(CachedChunk& chunk);
  bool admit(const std::shared_ptr<CachedChunk>& chunk, std::size_t size,
             std::optional<std::uint64_t> scan, EvictingAllocator::Chunks& evicted);

  std::uint64_t capacity_;
  std::shared_ptr<DiskCache> disk_;
  std::atomic<std::uint64_t> scans_ = 0;
  std::array<IndexPart, 256> index_;

  std::deque<Partition> partitions_;
  // A `LeafLock` on `this` guards these. `has_active_reads_` is also read without it.
  std::list<ActiveRead> active_reads_;
  std::atomic<bool> has_active_reads_ = false;
};

// Keeps a chunk's memory in place. If the pin of a claimed chunk is dropped before `publish`, the
// chunk leaves the cache.
class Cache::State::Pin {
 public:
  Pin(Pin&& other) noexcept = default;
  Pin& operator=(Pin&&) = delete;
  ~Pin();

  // Whether this pin has claimed the chunk, and must load it while other threads wait.
  bool must_load() const { return !chunk_->is_ready; }
  // The decoded chunk, or null if it is absent.
  const std::byte* data() const { return chunk_->block.data(); }
  const std::string& object() const { return chunk_->key.object; }
  std::uint64_t version() const { return chunk_->version; }

  // Returns the memory to decode into, or nothing if the chunk cannot be cached. The size of an
  // absent chunk is 0.
  std::optional<MutableByteSpan> allocate(std::size_t size);
  // In both calls, `from` is the offset in the chunk at which the use starts. A use that starts
  // further on than the last only continues a pass through the chunk, and does not protect it.
  void publish(std::int64_t from);
  void count_use(std::int64_t from) const;

 private:
  friend class Session;
  Pin(Session& session, std::shared_ptr<CachedChunk> pinned)
      : session_(&session), chunk_(std::move(pinned)) {}

  Session* session_;
  std::shared_ptr<CachedChunk> chunk_;
};

// One read's use of the cache. It must outlive its pins. Thread-safe.
class Cache::State::Session {
 public:
  Session(State& cache, const std::string& folder, Admission admission);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Returns the chunk if it is loaded, whatever its version.
  std::optional<Pin> find(const CacheKey& key);
  // Returns that version of the chunk, after waiting for any other thread that is loading it, or
  // else claims the chunk (see `must_load`). Returns nothing in a signal handler, which cannot
  // wait. The caller must hold no other claim.
  std::optional<Pin> find_or_claim(const CacheKey& key, std::uint64_t version);
  // A read calls this before it opens an object. A `find` that misses does so too.
  void watch_changes();

 private:
  friend class Pin;

  // Given a version, this claims the chunk unless that version is cached. It returns nothing while
  // another thread is loading the chunk.
  std::optional<Pin> look_up(const CacheKey& key, std::optional<std::uint64_t> version);

  State& cache_;
  const std::string& folder_;
  Admission admission_;
  std::atomic<bool> is_watching_ = false;
  std::list<ActiveRead>::iterator read_;
};

}  // namespace blazarr
