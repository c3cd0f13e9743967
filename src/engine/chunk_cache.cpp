#include "engine/chunk_cache.h"

#include <algorithm>
#include <thread>

#include "base/arithmetic.h"
#include "runtime/fork.h"
#include "runtime/interrupts.h"
#include "runtime/parallel.h"
#include "runtime/trace.h"

namespace blazarr {
namespace {

// An entry's bookkeeping takes some hundred bytes, which must stay small beside the capacity.
constexpr std::uint64_t kCapacityPerEntry = 2 * kKiB;
constexpr std::size_t kLeastMaxEntries = 8192;
constexpr std::uint64_t kScansOutlastedIfProtected = 3;
// No machine has this much, and a larger range of addresses might not be granted.
constexpr std::uint64_t kMaxArena = 4096 * kGiB;

std::size_t hash_of(const CacheKey& key) {
  return std::hash<std::string>()(key.object) + static_cast<std::size_t>(key.slot);
}

}  // namespace

Cache::State::State(std::uint64_t capacity)
    : capacity_(capacity),
      max_entries_(std::max(kLeastMaxEntries, capacity / kCapacityPerEntry)),
      arena_(std::min(capacity, kMaxArena)) {}

std::uint64_t Cache::State::bytes() const {
  const LeafLock lock(this);
  return arena_.used();
}

void Cache::State::forget_object(const std::string& object,
                                 std::optional<std::span<const std::int64_t>> slots) {
  const LeafLock lock(this);
  for (Reader& reader : readers_) {
    if (object.starts_with(reader.folder)) reader.changed.insert(object);
  }
  CacheKey key = {.object = object};
  auto place = index_.lower_bound(key);
  if (place == index_.end() || place->first.object != object) return;
  if (!slots) {
    while (place != index_.end() && place->first.object == object) place = forget(place);
    return;
  }
  for (const std::int64_t slot : *slots) {
    key.slot = slot;
    if (place = index_.find(key); place != index_.end()) forget(place);
  }
}

void Cache::State::forget_folder(const std::string& folder) {
  const LeafLock lock(this);
  for (Reader& reader : readers_) reader.all_changed |= reader.folder.starts_with(folder);
  auto place = index_.lower_bound({.object = folder});
  while (place != index_.end() && place->first.object.starts_with(folder)) place = forget(place);
}

void Cache::State::clear() {
  forget_folder("");
  const LeafLock lock(this);
  arena_.release_if_unused();
}

auto Cache::State::list_of(Queue queue) -> Entries& {
  if (queue == Queue::kForgotten) return forgotten_;
  return queue == Queue::kProtected ? protected_ : probation_;
}

void Cache::State::move_to(Queue queue, Entries::iterator entry) {
  if (entry->queue == Queue::kProtected) protected_bytes_ -= entry->block.size();
  if (queue == Queue::kProtected) protected_bytes_ += entry->block.size();
  list_of(queue).splice(list_of(queue).begin(), list_of(entry->queue), entry);
  entry->queue = queue;
}

// A fifth of the cache is left for chunks to prove themselves in.
void Cache::State::protect(Entries::iterator entry) {
  if (entry->queue == Queue::kForgotten) return;
  move_to(Queue::kProtected, entry);
  while (protected_bytes_ > capacity_ / 5 * 4 || protected_.size() > max_entries_ / 5 * 4) {
    move_to(Queue::kProbation, std::prev(protected_.end()));
  }
}

auto Cache::State::forget(Index::iterator place) -> Index::iterator {
  const auto entry = place->second;
  move_to(Queue::kForgotten, entry);
  ++entry->pins;
  unpin(entry);
  return index_.erase(place);
}

void Cache::State::unpin(Entries::iterator entry) {
  if (--entry->pins > 0 || entry->queue != Queue::kForgotten) return;
  arena_.free(entry->block);
  forgotten_.erase(entry);
}

bool Cache::State::evict_one(Admission admission) {
  for (Entries* queue : {&probation_, &protected_}) {
    const auto oldest =
        std::find_if(queue->rbegin(), queue->rend(), [](const Entry& e) { return e.pins == 0; });
    if (oldest == queue->rend()) continue;
    const std::uint64_t patience = queue == &protected_ ? kScansOutlastedIfProtected : 1;
    if (admission == Admission::kScan && scans_ - oldest->last_scan <= patience) continue;
    remember_evicted(*oldest);
    forget(index_.find(oldest->key));
    return true;
  }
  return false;
}

void Cache::State::remember_evicted(const Entry& entry) {
  evicted_.emplace_back(hash_of(entry.key), entry.block.size());
  evicted_hashes_.insert(evicted_.back().first);
  evicted_bytes_ += entry.block.size();
  while (evicted_bytes_ > capacity_ || evicted_.size() > max_entries_) {
    evicted_hashes_.erase(evicted_hashes_.find(evicted_.front().first));
    evicted_bytes_ -= evicted_.front().second;
    evicted_.pop_front();
  }
}

Cache::State::Pin::Pin(State& cache, Entries::iterator entry, Admission admission, bool must_load)
    : cache_(&cache), entry_(entry), admission_(admission), must_load_(must_load) {
  ++entry_->pins;
}

Cache::State::Pin::Pin(Pin&& other) noexcept
    : cache_(std::exchange(other.cache_, nullptr)),
      entry_(other.entry_),
      admission_(other.admission_),
      must_load_(other.must_load_) {}

Cache::State::Pin::~Pin() {
  if (cache_ == nullptr) return;
  const LeafLock lock(cache_);
  if (must_load_ && entry_->queue != Queue::kForgotten) {
    cache_->forget(cache_->index_.find(entry_->key));
  }
  cache_->unpin(entry_);
}

MutableByteSpan Cache::State::Pin::allocate(std::size_t size) {
  std::uint64_t evictions = 0;
  {
    const LeafLock lock(cache_);
    const bool may_evict = size <= cache_->capacity_;
    while ((entry_->block = cache_->arena_.allocate(size)).empty() && may_evict &&
           cache_->evict_one(admission_)) {
      ++evictions;
    }
  }
  trace::count(trace::Counter::kCacheEvictions, evictions);
  return entry_->block;
}

void Cache::State::Pin::publish(std::int64_t use) {
  const LeafLock lock(cache_);
  must_load_ = false;
  entry_->loader.reset();
  if (admission_ != Admission::kScan) entry_->last_use = use;
  const bool came_back = cache_->evicted_hashes_.contains(hash_of(entry_->key));
  if (admission_ == Admission::kPrefetch || (admission_ == Admission::kOrdinary && came_back)) {
    cache_->protect(entry_);
  }
}

Cache::State::Session::Session(State& cache, const std::string& folder, Admission admission)
    : cache_(cache), admission_(admission) {
  const LeafLock lock(&cache_);
  if (admission == Admission::kScan) ++cache_.scans_;
  reader_ = cache_.readers_.insert(cache_.readers_.end(), {.folder = folder});
}

Cache::State::Session::~Session() {
  const LeafLock lock(&cache_);
  cache_.readers_.erase(reader_);
}

auto Cache::State::Session::lookup(const CacheKey& key) -> std::optional<Entries::iterator> {
  const auto place = cache_.index_.find(key);
  if (place == cache_.index_.end()) return std::nullopt;
  const Entry& entry = *place->second;
  // A load that a fork interrupted never ends in the child.
  const bool abandoned = entry.loader && entry.loader != fork_generation();
  if (entry.key.fingerprint == key.fingerprint && !abandoned) return place->second;
  cache_.forget(place);
  return std::nullopt;
}

auto Cache::State::Session::find(const CacheKey& key) -> std::optional<Pin> {
  const LeafLock lock(&cache_);
  const auto entry = lookup(key);
  if (!entry || (*entry)->loader) return std::nullopt;
  return Pin(cache_, *entry, admission_, false);
}

auto Cache::State::Session::find_or_claim(const CacheKey& key) -> std::optional<Pin> {
  constexpr std::chrono::microseconds kLongestPause(1000);
  for (std::chrono::microseconds pause(10);; pause = std::min(2 * pause, kLongestPause)) {
    {
      const LeafLock lock(&cache_);
      const auto entry = lookup(key);
      if (!entry) return claim(key);
      if (!(*entry)->loader) return Pin(cache_, *entry, admission_, false);
    }
    if (is_handling_interrupt()) return std::nullopt;
    const trace::Span span(trace::Stage::kWait);
    checkpoint();
    std::this_thread::sleep_for(pause);
  }
}

auto Cache::State::Session::claim(const CacheKey& key) -> std::optional<Pin> {
  if (reader_->all_changed || reader_->changed.contains(key.object)) return std::nullopt;
  if (cache_.index_.size() >= cache_.max_entries_ && !cache_.evict_one(admission_)) {
    return std::nullopt;
  }
  cache_.probation_.push_front(
      {.key = key, .last_scan = cache_.scans_, .loader = fork_generation()});
  cache_.index_.emplace(key, cache_.probation_.begin());
  return Pin(cache_, cache_.probation_.begin(), admission_, true);
}

void Cache::State::Session::touch(const Pin& pin, std::int64_t use) {
  trace::count(trace::Counter::kCacheHits);
  const LeafLock lock(&cache_);
  Entry& entry = *pin.entry_;
  entry.last_scan = cache_.scans_;
  const bool goes_on =
      std::exchange(entry.last_use, admission_ == Admission::kScan ? -1 : use) < use;
  if (admission_ == Admission::kScan || (admission_ == Admission::kOrdinary && goes_on)) {
    cache_.move_to(entry.queue, pin.entry_);
  } else {
    cache_.protect(pin.entry_);
  }
}

}  // namespace blazarr
