// The cache of decoded chunks.
//
// Its index is in parts, each with its own lock, so hits on different chunks share nothing. A miss
// takes the cache's own lock once, for memory. No thread holds two locks.
//
// A write makes every cache forget its chunks after the commit. A read that was under way by then
// may hold the old version, so it is told too, and keeps that object out of the cache. The write
// tells reads before it looks in the index, and a read enters the index before it asks what has
// changed, so one of them sees the other.
//
// Other processes' writes are not told. So a chunk remembers which version of its shard it came
// from, and a read takes cached chunks only if they are of the version that it takes all others
// from.
#pragma once

#include <array>
#include <list>
#include <optional>

#include "blazarr/cache.h"
#include "engine/cache/evicting_allocator.h"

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

class Cache::State {
 public:
  class Pin;
  class Session;

  explicit State(std::uint64_t capacity) : capacity_(capacity), room_(capacity) {}

  std::uint64_t capacity() const { return capacity_; }
  std::uint64_t bytes() const;

  // With no slots, all of the object's.
  void forget_object(const std::string& object, std::optional<std::span<const std::int64_t>> slots);
  void forget_folder(const std::string& folder);
  void clear();

 private:
  // It may still list a chunk that has just been evicted, which can no longer be pinned.
  struct alignas(64) IndexPart : std::map<CacheKey, std::shared_ptr<CachedChunk>> {};

  // A read that is under way, and what has changed since its first miss.
  struct Reader {
    std::string folder;
    std::unordered_set<std::string> changed = {};
    bool all_changed = false;
  };

  IndexPart& part_of(const CacheKey& key) { return index_[key.hash() % index_.size()]; }
  // Forgets the chunks from `first` on, as long as their keys are `unwanted`.
  template <class Unwanted>
  void forget_from(std::span<IndexPart> parts, const CacheKey& first, const Unwanted& unwanted);
  void forget(CachedChunk& chunk);
  void free(CachedChunk& chunk);

  std::uint64_t capacity_;
  std::atomic<std::uint64_t> scans_ = 0;
  std::array<IndexPart, 256> index_;

  // These change under the cache's own lock.
  CacheRoom room_;
  std::list<Reader> readers_;
  std::atomic<bool> has_readers_ = false;
};

// Keeps a chunk's memory in place. One that is dropped unpublished gives up its claim.
class Cache::State::Pin {
 public:
  Pin(Pin&& other) noexcept = default;
  Pin& operator=(Pin&&) = delete;
  ~Pin();

  // Whether the holder is to load the chunk, while other threads wait.
  bool must_load() const { return !chunk_->is_ready; }
  // The decoded chunk, or null if it is absent.
  const std::byte* data() const { return chunk_->block.data(); }
  const std::string& object() const { return chunk_->key.object; }
  std::uint64_t version() const { return chunk_->version; }

  // Room to decode into, of size 0 for an absent chunk. Nothing if the chunk cannot be kept.
  std::optional<MutableByteSpan> allocate(std::size_t size);
  // For both, `from` is where in the chunk the use starts. One that starts further on than the last
  // only continues a scan, and does not protect the chunk.
  void publish(std::int64_t from);
  void count_use(std::int64_t from) const;

 private:
  friend class Session;
  Pin(Session& session, std::shared_ptr<CachedChunk> pinned)
      : session_(&session), chunk_(std::move(pinned)) {}

  Session* session_;
  std::shared_ptr<CachedChunk> chunk_;
};

// One read's use of the cache, which outlives its pins. Thread-safe.
class Cache::State::Session {
 public:
  Session(State& cache, const std::string& folder, Admission admission);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // The chunk, if it is ready, of whatever version.
  std::optional<Pin> find(const CacheKey& key);
  // The chunk of that version, after waiting for another thread's load, or else the duty to load
  // it. Nothing if it cannot wait. The caller holds no other such duty.
  std::optional<Pin> find_or_claim(const CacheKey& key, std::uint64_t version);
  // A read calls this before it opens an object. A `find` that misses does so too.
  void watch_changes();

 private:
  friend class Pin;

  // With a version, it claims the chunk unless it finds that one.
  std::optional<Pin> look_up(const CacheKey& key, std::optional<std::uint64_t> version);

  State& cache_;
  const std::string& folder_;
  Admission admission_;
  std::atomic<bool> is_watching_ = false;
  std::list<Reader>::iterator reader_;
};

}  // namespace blazarr
