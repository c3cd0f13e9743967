#include "engine/cache/eviction.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace blazarr {
namespace {

// A chunk's bookkeeping takes some hundred bytes, which must stay small beside the capacity.
constexpr std::uint64_t kCapacityPerChunk = 2 * kKiB;
constexpr std::size_t kLeastMaxChunks = 8192;
constexpr std::uint64_t kScansOutlastedIfProtected = 3;
// No machine has this much, and a larger range of addresses might not be granted.
constexpr std::uint64_t kMaxArena = 4096 * kGiB;

}  // namespace

EvictingAllocator::EvictingAllocator(std::uint64_t capacity)
    : capacity_(capacity),
      max_chunks_(std::max(kLeastMaxChunks, capacity / kCapacityPerChunk)),
      arena_(std::min(capacity, kMaxArena)) {}

bool EvictingAllocator::admit(const std::shared_ptr<CachedChunk>& chunk, std::size_t size,
                              std::optional<std::uint64_t> scan, Chunks& evicted) {
  if (size > capacity_) return false;
  const Time now = CachedChunk::Clock::now();
  if (probation_.size() + protected_.size() >= max_chunks_ && !evict_one(scan, now, evicted)) {
    return false;
  }
  while (size > 0 && (chunk->block = arena_.allocate(size)).empty()) {
    if (!evict_one(scan, now, evicted)) return false;
  }
  if (!scan && evicted_hashes_.contains(chunk->key.hash())) chunk->deserves_protection = true;
  used_.store(arena_.used(), std::memory_order_relaxed);
  chunk->used_at = now;
  chunk->place = probation_.emplace_hint(probation_.end(), now, chunk);
  chunk->queue = &probation_;
  return true;
}

void EvictingAllocator::remove(CachedChunk& chunk) {
  if (chunk.queue == &protected_) protected_bytes_ -= chunk.block.size();
  arena_.free(chunk.block);
  used_.store(arena_.used(), std::memory_order_relaxed);
  chunk.queue->erase(chunk.place);
}

void EvictingAllocator::move(CachedChunk& chunk, Queue& to, Time time) {
  if (chunk.queue == &protected_) protected_bytes_ -= chunk.block.size();
  if (&to == &protected_) protected_bytes_ += chunk.block.size();
  Queue::node_type node = chunk.queue->extract(chunk.place);
  node.key() = time;
  chunk.place = to.insert(to.end(), std::move(node));
  chunk.queue = &to;
}

// A fifth of the cache is left for chunks to prove themselves in.
void EvictingAllocator::protect(CachedChunk& chunk, Time used, Time now) {
  move(chunk, protected_, used);
  while (protected_bytes_ > capacity_ / 5 * 4 || protected_.size() > max_chunks_ / 5 * 4) {
    CachedChunk& displaced = *least_recent(protected_, now, false);
    displaced.deserves_protection = false;
    move(displaced, probation_, used);
  }
}

// Finds the least recently used chunk, and on the way moves each chunk to where its uses have put
// it. A use after `now` counts as at `now`, or other threads could keep this loop going forever.
CachedChunk* EvictingAllocator::least_recent(Queue& queue, Time now, bool unpinned) {
  for (auto passed = queue.end();;) {
    const auto place = passed == queue.end() ? queue.begin() : std::next(passed);
    if (place == queue.end()) return nullptr;
    CachedChunk& chunk = *place->second;
    const Time used = std::min(chunk.used_at.load(), now);
    if (&queue == &probation_ && chunk.deserves_protection && place->first < now) {
      protect(chunk, used, now);
    } else if (used > place->first) {
      move(chunk, queue, used);
    } else if (unpinned && !chunk.refs.is_only_indexed()) {
      passed = place;
    } else {
      return &chunk;
    }
  }
}

bool EvictingAllocator::evict_one(std::optional<std::uint64_t> scan, Time now, Chunks& evicted) {
  for (Queue* queue : {&probation_, &protected_}) {
    const std::uint64_t scans_outlasted = queue == &protected_ ? kScansOutlastedIfProtected : 1;
    while (CachedChunk* const oldest = least_recent(*queue, now, true)) {
      if (scan && *scan <= oldest->used_in_scan + scans_outlasted) break;
      evicted.push_back(oldest->place->second);
      if (oldest->refs.unindex_unless_pinned()) {
        remove(*oldest);
        remember_evicted(*oldest);
        return true;
      }
      evicted.pop_back();
    }
  }
  return false;
}

void EvictingAllocator::remember_evicted(const CachedChunk& chunk) {
  // A scan's use counts for nothing, or a pass behind a scan would displace the protected chunks.
  if (chunk.used_from < 0 && !chunk.deserves_protection) return;
  evicted_.emplace_back(chunk.key.hash(), chunk.block.size());
  evicted_hashes_.insert(evicted_.back().first);
  evicted_bytes_ += chunk.block.size();
  while (evicted_bytes_ > capacity_ || evicted_.size() > max_chunks_) {
    evicted_hashes_.erase(evicted_hashes_.find(evicted_.front().first));
    evicted_bytes_ -= evicted_.front().second;
    evicted_.pop_front();
  }
}

}  // namespace blazarr
