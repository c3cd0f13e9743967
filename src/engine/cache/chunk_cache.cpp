#include "engine/cache/chunk_cache.h"

#include <thread>

#include "base/arithmetic.h"
#include "os/fork.h"
#include "runtime/interrupts.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"
#include "runtime/trace.h"

namespace blazarr {

// A chunk must fit in one partition, so they are large.
Cache::State::State(std::uint64_t capacity, std::shared_ptr<DiskCache> disk)
    : capacity_(capacity), disk_(std::move(disk)) {
  const auto count =
      std::max<std::uint64_t>(std::min<std::uint64_t>(setting::threads() / 4, capacity / kGiB), 1);
  while (partitions_.size() < count) partitions_.emplace_back(capacity / count);
}

std::uint64_t Cache::State::bytes() const {
  std::uint64_t bytes = 0;
  for (const Partition& partition : partitions_) bytes += partition.bytes();
  return bytes;
}

// A chunk evicts others only in its key's own partition, and only if no other has free space.
bool Cache::State::admit(const std::shared_ptr<CachedChunk>& chunk, std::size_t size,
                         std::optional<std::uint64_t> scan, EvictingAllocator::Chunks& evicted) {
  const std::size_t count = partitions_.size();
  chunk->partition = count > 1 ? chunk->key.hash() % count : 0;
  for (std::size_t i = 0; i < count && !partitions_[chunk->partition].has_free(size); ++i) {
    chunk->partition = (chunk->partition + 1) % count;
  }
  Partition& partition = partitions_[chunk->partition];
  const LeafLock lock(&partition);
  return partition.admit(chunk, size, scan, evicted);
}

template <class Unwanted>
void Cache::State::forget_from(std::span<IndexPart> parts, const CacheKey& first,
                               const Unwanted& unwanted) {
  EvictingAllocator::Chunks unreferenced;
  for (IndexPart& part : parts) {
    const LeafLock lock(&part);
    auto place = part.lower_bound(first);
    for (; place != part.end() && unwanted(place->first); place = part.erase(place)) {
      if (place->second->refs.unindex()) unreferenced.push_back(std::move(place->second));
    }
  }
  for (const auto& chunk : unreferenced) free(*chunk);
}

void Cache::State::forget_object(const std::string& object,
                                 std::optional<std::span<const std::int64_t>> slots) {
  if (disk_) disk_->forget_checks(object);
  if (has_active_reads_) {
    const LeafLock lock(this);
    for (ActiveRead& read : active_reads_) {
      if (!object.starts_with(read.folder)) continue;
      read.changed.insert(object);
      read.has_changes = true;
    }
  }
  CacheKey key = {.object = object};
  if (!slots)
    return forget_from(index_, key, [&](const CacheKey& k) { return k.object == object; });
  for (const std::int64_t slot : *slots) {
    key.slot = slot;
    forget_from({&part_of(key), 1}, key, [&](const CacheKey& k) { return !(key < k); });
  }
}

void Cache::State::forget_folder(const std::string& folder) {
  if (disk_) disk_->forget_checks(folder);
  {
    const LeafLock lock(this);
    for (ActiveRead& read : active_reads_) {
      if (read.folder.starts_with(folder)) read.has_changes = read.all_changed = true;
    }
  }
  forget_from(index_, {.object = folder},
              [&](const CacheKey& key) { return key.object.starts_with(folder); });
}

void Cache::State::clear() {
  forget_folder("");
  for (Partition& partition : partitions_) {
    const LeafLock lock(&partition);
    partition.release_if_unused();
  }
}

// Takes a pinned or evicted chunk out of the index, unless another chunk has taken its key.
void Cache::State::forget(CachedChunk& chunk) {
  IndexPart& part = part_of(chunk.key);
  const LeafLock lock(&part);
  std::ignore = chunk.refs.unindex();
  const auto place = part.find(chunk.key);
  if (place != part.end() && place->second.get() == &chunk) part.erase(place);
}

void Cache::State::free(CachedChunk& chunk) {
  Partition& partition = partitions_[chunk.partition];
  const LeafLock lock(&partition);
  partition.remove(chunk);
}

Cache::State::Pin::~Pin() {
  if (chunk_ == nullptr) return;
  State& cache = session_->cache_;
  if (must_load()) cache.forget(*chunk_);
  if (chunk_->refs.unpin() && chunk_->is_admitted) cache.free(*chunk_);
}

std::optional<MutableByteSpan> Cache::State::Pin::allocate(std::size_t size) {
  if (!session_->is_watching_) return std::nullopt;
  State& cache = session_->cache_;
  const std::uint64_t scans = cache.scans_;
  chunk_->used_in_scan = scans;
  chunk_->deserves_protection = session_->admission_ == Admission::kPrefetch;
  const auto scan = session_->admission_ == Admission::kScan ? std::optional(scans) : std::nullopt;
  if (const ActiveRead& read = *session_->read_; read.has_changes) {
    const LeafLock lock(&cache);
    if (read.all_changed || read.changed.contains(chunk_->key.object)) return std::nullopt;
  }
  EvictingAllocator::Chunks evicted;
  chunk_->is_admitted = cache.admit(chunk_, size, scan, evicted);
  for (const auto& chunk : evicted) cache.forget(*chunk);
  trace::count(trace::Counter::kCacheEvictions, evicted.size());
  return chunk_->is_admitted ? std::optional(chunk_->block) : std::nullopt;
}

void Cache::State::Pin::publish(std::int64_t from) {
  if (session_->admission_ != Admission::kScan) chunk_->used_from = from;
  chunk_->is_ready = true;
}

void Cache::State::Pin::count_use(std::int64_t from) const {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  trace::count(trace::Counter::kCacheHits);
  const Admission admission = session_->admission_;
  const bool moves_forward = chunk_->used_from.load(kRelaxed) < from;
  chunk_->used_from.store(admission == Admission::kScan ? -1 : from, kRelaxed);
  chunk_->used_in_scan.store(session_->cache_.scans_, kRelaxed);
  chunk_->used_at.store(CachedChunk::Clock::now(), kRelaxed);
  if (admission == Admission::kPrefetch || (admission == Admission::kOrdinary && !moves_forward)) {
    chunk_->deserves_protection.store(true, std::memory_order_release);
  }
}

Cache::State::Session::Session(State& cache, const std::string& folder, Admission admission)
    : cache_(cache), folder_(folder), admission_(admission) {
  if (admission == Admission::kScan) ++cache_.scans_;
}

Cache::State::Session::~Session() {
  if (!is_watching_) return;
  const LeafLock lock(&cache_);
  cache_.active_reads_.erase(read_);
  cache_.has_active_reads_ = !cache_.active_reads_.empty();
}

void Cache::State::Session::watch_changes() {
  if (is_watching_) return;
  const LeafLock lock(&cache_);
  if (is_watching_) return;
  read_ = cache_.active_reads_.emplace(cache_.active_reads_.end());
  read_->folder = folder_;
  cache_.has_active_reads_ = true;
  is_watching_ = true;
}

auto Cache::State::Session::look_up(const CacheKey& key, std::optional<std::uint64_t> version)
    -> std::optional<Pin> {
  IndexPart& part = cache_.part_of(key);
  std::shared_ptr<CachedChunk> claimed;
  std::shared_ptr<CachedChunk> replaced;
  {
    const LeafLock lock(&part);
    const auto place = part.find(key);
    if (place != part.end() && place->second->key.fingerprint == key.fingerprint) {
      CachedChunk& chunk = *place->second;
      const bool is_ready = chunk.is_ready;
      const bool is_wanted = version.value_or(chunk.version) == chunk.version;
      if (is_ready && is_wanted && chunk.refs.pin()) return Pin(*this, place->second);
      // A load that a fork interrupted never ends in the child.
      if (!is_ready && chunk.loader == fork_generation()) return std::nullopt;
    }
    if (!version) return std::nullopt;
    claimed = std::make_shared<CachedChunk>();
    claimed->key = key;
    claimed->version = *version;
    claimed->loader = fork_generation();
    replaced = std::exchange(part[key], claimed);
  }
  if (replaced != nullptr && replaced->refs.unindex()) cache_.free(*replaced);
  return Pin(*this, std::move(claimed));
}

auto Cache::State::Session::find(const CacheKey& key) -> std::optional<Pin> {
  std::optional<Pin> pin = look_up(key, std::nullopt);
  if (!pin) watch_changes();
  return pin;
}

auto Cache::State::Session::find_or_claim(const CacheKey& key, std::uint64_t version)
    -> std::optional<Pin> {
  constexpr std::chrono::microseconds kLongestPause(1000);
  for (std::chrono::microseconds pause(10);; pause = std::min(2 * pause, kLongestPause)) {
    if (std::optional<Pin> pin = look_up(key, version)) return pin;
    if (is_handling_interrupt()) return std::nullopt;
    const trace::Span span(trace::Stage::kWait);
    checkpoint();
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace blazarr
