#include "engine/read/shard_index_cache.h"

#include <algorithm>
#include <atomic>
#include <list>
#include <map>

#include "engine/first_read.h"
#include "os/fork.h"
#include "os/limits.h"
#include "runtime/settings.h"
#include "store/snapshot_input.h"

namespace blazarr {
namespace {

// What an entry takes beside its index: its key, its nodes and its snapshot.
constexpr std::uint64_t kEntryBytes = 768;

using ShardKey = std::pair<const StoredArray*, std::string>;

struct Entry {
  ShardKey key;
  std::shared_ptr<const OpenShard> shard;
  std::uint64_t bytes = 0;
  // Whether its snapshot holds something scarce: a file descriptor, or a whole value in memory.
  bool is_open = false;
};

// The most recently used entry comes first. Entries are destroyed outside the lock, since closing a
// snapshot runs a store's code.
using Entries = std::list<Entry>;

// A part of the cache. A `LeafLock` on it guards its members.
struct alignas(64) Stripe {
  std::map<ShardKey, Entries::iterator> places;
  Entries open;
  Entries others;

  Entries& list_of(const Entry& entry) { return entry.is_open ? open : others; }
};

// One cache serves all arrays, since descriptors are limited by process. It takes up to a quarter
// of the size of the memory budget. Shards stay open on up to an eighth of the descriptors, and
// beyond that only their index is kept.
class ShardIndexCache {
 public:
  std::shared_ptr<const OpenShard> find(const ShardKey& key) {
    Stripe& stripe = stripe_of(key);
    const LeafLock lock(&stripe);
    const auto found = stripe.places.find(key);
    if (found == stripe.places.end()) return nullptr;
    Entries& list = stripe.list_of(*found->second);
    list.splice(list.begin(), list, found->second);
    return found->second->shard;
  }

  void insert(Entry entry) {
    if (!make_space(entry.bytes)) return;
    Stripe& stripe = stripe_of(entry.key);
    Entries dropped;
    std::shared_ptr<const OpenShard> closed;
    const LeafLock lock(&stripe);
    drop(stripe, entry.key, dropped);
    Entries& list = stripe.list_of(entry);
    bytes_ += entry.bytes;
    list.push_front(std::move(entry));
    stripe.places.emplace(list.front().key, list.begin());
    if (stripe.open.size() <= most_open_) return;
    Entry& oldest = stripe.open.back();
    closed = std::exchange(oldest.shard, without_snapshot(*oldest.shard));
    oldest.is_open = false;
    stripe.others.splice(stripe.others.begin(), stripe.open, std::prev(stripe.open.end()));
  }

  void erase(const ShardKey& key) {
    Stripe& stripe = stripe_of(key);
    Entries dropped;
    const LeafLock lock(&stripe);
    drop(stripe, key, dropped);
  }

  void erase_all_of(const StoredArray* array) {
    for (Stripe& stripe : stripes_) {
      Entries dropped;
      const LeafLock lock(&stripe);
      auto place = stripe.places.lower_bound({array, ""});
      while (place != stripe.places.end() && place->first.first == array) {
        drop(stripe, (place++)->first, dropped);
      }
    }
  }

  static std::shared_ptr<const OpenShard> without_snapshot(const OpenShard& shard) {
    return std::make_shared<const OpenShard>(OpenShard{nullptr, shard.index, shard.version});
  }

 private:
  Stripe& stripe_of(const ShardKey& key) {
    const std::size_t hash = std::hash<std::string>()(key.second) +
                             reinterpret_cast<std::uintptr_t>(key.first) / sizeof(StoredArray);
    return stripes_[hash % stripes_.size()];
  }

  void drop(Stripe& stripe, const ShardKey& key, Entries& dropped) {
    const auto found = stripe.places.find(key);
    if (found == stripe.places.end()) return;
    bytes_ -= found->second->bytes;
    dropped.splice(dropped.end(), stripe.list_of(*found->second), found->second);
    stripe.places.erase(found);
  }

  // Takes the oldest entry of each stripe in turn, until `bytes` fit.
  bool make_space(std::uint64_t bytes) {
    const std::uint64_t limit = setting::memory() / 4;
    if (bytes > limit) return false;
    while (bytes_ + bytes > limit) {
      Stripe& stripe = stripes_[next_to_trim_++ % stripes_.size()];
      Entries dropped;
      const LeafLock lock(&stripe);
      const Entries& list = stripe.others.empty() ? stripe.open : stripe.others;
      if (!list.empty()) drop(stripe, list.back().key, dropped);
    }
    return true;
  }

  std::uint64_t descriptors_ = std::clamp<std::uint64_t>(open_file_limit() / 8, 8, 4096);
  std::vector<Stripe> stripes_{std::min<std::size_t>(descriptors_ / 8, 64)};
  std::size_t most_open_ = descriptors_ / stripes_.size();
  // These change only when an index is read from the store, or dropped.
  std::atomic<std::uint64_t> bytes_ = 0;
  std::atomic<std::size_t> next_to_trim_ = 0;
};

}  // namespace

ShardIndex read_shard_index(const ShardFormat& format, const Snapshot& shard) {
  SnapshotInput encoded(shard, format.index_range(shard.size()));
  return format.decode_index(encoded, shard.size());
}

std::shared_ptr<const OpenShard> cached_shard(const StoredArray& array, const std::string& key) {
  return per_process<ShardIndexCache>().find({&array, key});
}

std::shared_ptr<const OpenShard> open_shard(const StoredArray& array, DimsView object,
                                            const std::string& key) {
  const std::shared_ptr<const OpenShard> before = cached_shard(array, key);
  forget_shard(array, key);
  std::optional<ShardFormat> own;
  const ShardFormat& format = array.shard_format(object, own);
  std::shared_ptr<const Snapshot> snapshot = array.open_object(key, first_read_of_shard(format));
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
    const bool is_remote = array.io().fetches_ahead();
    const bool keeps_snapshot = snapshot->may_be_kept();
    // A remote snapshot still holds the encoded index.
    const std::uint64_t index_bytes =
        shard->index->slot_count() * sizeof(ByteRange) * (is_remote ? 2 : 1);
    per_process<ShardIndexCache>().insert(
        {.key = {&array, key},
         .shard = keeps_snapshot ? shard : ShardIndexCache::without_snapshot(*shard),
         .bytes = kEntryBytes + index_bytes,
         .is_open = keeps_snapshot && !(is_remote && snapshot->reads_only_while_current())});
  }
  return shard;
}

void forget_shard(const StoredArray& array, const std::string& key) {
  per_process<ShardIndexCache>().erase({&array, key});
}

void forget_shards(const StoredArray& array) {
  per_process<ShardIndexCache>().erase_all_of(&array);
}

}  // namespace blazarr
