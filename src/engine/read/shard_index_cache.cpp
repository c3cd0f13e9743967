#include "engine/read/shard_index_cache.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "engine/first_read.h"
#include "os/fork.h"
#include "os/limits.h"
#include "runtime/settings.h"
#include "store/snapshot_input.h"

namespace blazarr {
namespace {

constexpr std::size_t kWays = 8;
constexpr std::size_t kMaxSets = 64;

struct Entry {
  const StoredArray* array = nullptr;
  std::string key;
  std::shared_ptr<const OpenShard> shard;

  std::uint64_t bytes() const { return shard ? shard->index->slot_count() * sizeof(ByteRange) : 0; }
};

// The most recently used entry comes first. A `LeafLock` on the set guards its entries.
using Set = std::array<Entry, kWays>;

// One set-associative cache serves all arrays, since file descriptors are limited by process. It
// takes at most an eighth of the descriptors, and an eighth of the memory budget.
class ShardIndexCache {
 public:
  ShardIndexCache() {
    sets_.resize(std::clamp<std::size_t>(open_file_limit() / 8 / kWays, 1, kMaxSets));
  }

  std::shared_ptr<const OpenShard> find(const StoredArray& array, const std::string& key) {
    Set& set = set_of(array, key);
    const LeafLock lock(&set);
    Entry* const entry = position(set, array, key);
    if (entry == set.end()) return nullptr;
    std::rotate(set.begin(), entry, entry + 1);
    return set.front().shard;
  }

  // With a null `shard`, this only drops the old entry.
  void replace(const StoredArray& array, const std::string& key,
               std::shared_ptr<const OpenShard> shard) {
    Entry other = {.array = &array, .key = key, .shard = std::move(shard)};
    if (!make_space(other.bytes())) other = {};
    Set& set = set_of(array, key);
    const LeafLock lock(&set);
    Entry* entry = position(set, array, key);
    if (entry == set.end()) {
      if (!other.shard) return;
      entry = &set.back();
    }
    bytes_ += other.bytes() - entry->bytes();
    std::swap(*entry, other);
    if (entry->shard) std::rotate(set.begin(), entry, entry + 1);
  }

  // Entries are destroyed outside the lock: closing a snapshot runs a store's code.
  void drop_if(Set& set, FunctionRef<bool(const Entry&)> unwanted) {
    Set dropped;
    const LeafLock lock(&set);
    for (std::size_t way = 0; way < kWays; ++way) {
      if (!unwanted(set.at(way))) continue;
      bytes_ -= set.at(way).bytes();
      std::swap(set.at(way), dropped.at(way));
    }
  }

  std::span<Set> sets() { return sets_; }

 private:
  Set& set_of(const StoredArray& array, const std::string& key) {
    const std::size_t hash =
        std::hash<std::string>()(key) + reinterpret_cast<std::uintptr_t>(&array) / sizeof array;
    return sets_[hash % sets_.size()];
  }

  static Entry* position(Set& set, const StoredArray& array, const std::string& key) {
    return std::ranges::find_if(set,
                                [&](const Entry& e) { return e.array == &array && e.key == key; });
  }

  bool make_space(std::uint64_t bytes) {
    const std::uint64_t limit = setting::memory() / 8;
    if (bytes > limit) return false;
    for (std::size_t i = 0; i < sets_.size() && bytes_ + bytes > limit; ++i) {
      drop_if(sets_[next_to_empty_++ % sets_.size()], [](const Entry&) { return true; });
    }
    return true;
  }

  std::vector<Set> sets_;
  std::atomic<std::uint64_t> bytes_ = 0;
  std::atomic<std::size_t> next_to_empty_ = 0;
};

}  // namespace

ShardIndex read_shard_index(const ShardFormat& format, const Snapshot& shard) {
  SnapshotInput encoded(shard, format.index_range(shard.size()));
  return format.decode_index(encoded, shard.size());
}

std::shared_ptr<const OpenShard> cached_shard(const StoredArray& array, const std::string& key) {
  return per_process<ShardIndexCache>().find(array, key);
}

std::shared_ptr<const OpenShard> open_shard(const StoredArray& array, DimsView object,
                                            const std::string& key) {
  const std::shared_ptr<const OpenShard> before = cached_shard(array, key);
  forget_shard(array, key);
  std::optional<ShardFormat> own;
  const ShardFormat& format = array.shard_format(object, own);
  std::shared_ptr<const Snapshot> snapshot =
      array.store().open_for(key, first_read_of_shard(format));
  if (snapshot == nullptr) {
    trace::count(trace::Counter::kRequests);
    return nullptr;
  }
  // A server without ranges sends the whole shard, which is too much to keep.
  const bool keep = !array.io().fetches_ahead() || !snapshot->in_memory();
  const std::uint64_t version = keep ? snapshot->version() : 0;
  auto shard = std::make_shared<const OpenShard>(
      OpenShard{.snapshot = snapshot,
                .index = before && version != 0 && before->version == version
                             ? before->index
                             : std::make_shared<ShardIndex>(read_shard_index(format, *snapshot)),
                .version = version});
  if (keep) {
    per_process<ShardIndexCache>().replace(
        array, key,
        snapshot->may_be_kept()
            ? shard
            : std::make_shared<const OpenShard>(OpenShard{nullptr, shard->index, version}));
  }
  return shard;
}

void forget_shard(const StoredArray& array, const std::string& key) {
  per_process<ShardIndexCache>().replace(array, key, nullptr);
}

void forget_shards(const StoredArray& array) {
  auto& cache = per_process<ShardIndexCache>();
  for (Set& set : cache.sets())
    cache.drop_if(set, [&](const Entry& e) { return e.array == &array; });
}

}  // namespace blazarr
