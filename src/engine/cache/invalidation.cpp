#include "engine/cache/invalidation.h"

#include "os/fork.h"
#include "os/per_thread.h"
#include "store/address.h"

namespace blazarr {
namespace {

using Caches = std::vector<std::shared_ptr<Cache::State>>;

class LiveCaches {
 public:
  void add(std::shared_ptr<Cache::State> cache) {
    const LeafLock lock(this);
    caches_.push_back(std::move(cache));
    ++version_;
  }

  void remove(const std::shared_ptr<Cache::State>& cache) {
    const LeafLock lock(this);
    std::erase(caches_, cache);
    ++version_;
  }

  // Each thread has its own copy of the list, so that writers share no lock or reference count.
  const Caches& all() {
    auto& [own, own_version] = per_thread<Copy>();
    if (own_version != version_) {
      own.clear();
      const LeafLock lock(this);
      own = caches_;
      own_version = version_;
    }
    return own;
  }

 private:
  struct Copy {
    Caches caches;
    std::uint64_t version = 0;
  };

  // A `LeafLock` on `this` guards the list.
  Caches caches_;
  std::atomic<std::uint64_t> version_ = 0;
};

// Never destroyed: background writes may end while the process exits.
LiveCaches& live_caches() {
  static auto* const caches = new LiveCaches;
  return *caches;
}

std::string identity_of(const StoredArray& array, std::string_view key) {
  if (!array.path().empty()) key.remove_prefix(array.path().size() + 1);
  return array.identity() + std::string(key);
}

// A thread's copy of the list may keep a cache alive after its last handle is gone, so that handle
// frees the chunks.
std::shared_ptr<Cache::State> make_live_cache(std::uint64_t capacity,
                                              std::shared_ptr<DiskCache> disk = nullptr) {
  auto cache = std::make_shared<Cache::State>(capacity, std::move(disk));
  live_caches().add(cache);
  return {cache.get(), [cache](Cache::State*) {
            live_caches().remove(cache);
            cache->clear();
          }};
}

}  // namespace

Cache::Cache(std::uint64_t max_bytes) : state_(make_live_cache(max_bytes)) {}

Cache::Cache(std::uint64_t max_bytes, const std::filesystem::path& folder,
             std::uint64_t folder_bytes)
    : state_(make_live_cache(
          max_bytes, std::make_shared<DiskCache>(local_path(folder.native()), folder_bytes))) {}

std::uint64_t Cache::max_bytes() const { return state_->capacity(); }

std::uint64_t Cache::bytes() const { return state_->bytes(); }

void Cache::clear() const { state_->clear(); }

// An edge chunk that was cached under a shorter shape may lack what was appended since, so how much
// of it lies within the shape is part of its fingerprint.
CacheKey cache_key(const StoredArray& array, std::string_view key, std::int64_t slot,
                   DimsView position) {
  constexpr std::size_t kMixer = 0x9E3779B97F4A7C15;
  const Layout& layout = array.layout();
  std::size_t fingerprint = array.fingerprint();
  for (std::size_t axis = 0; axis < position.size(); ++axis) {
    const std::int64_t end =
        std::min(layout.chunks[axis].start(position[axis] + 1), layout.shape[axis]);
    fingerprint = fingerprint * kMixer + static_cast<std::size_t>(end);
  }
  return {.object = identity_of(array, key), .slot = slot, .fingerprint = fingerprint};
}

ObjectInvalidation::~ObjectInvalidation() {
  if (live_caches().all().empty()) return;
  const std::string object = identity_of(array_, key_);
  std::optional<std::vector<std::int64_t>> slots;
  if (!array_.is_sharded()) {
    slots.emplace(1, 0);
  } else if (slots_) {
    slots = (*slots_)();
  }
  for (const auto& cache : live_caches().all()) cache->forget_object(object, slots);
}

FolderInvalidation::~FolderInvalidation() {
  if (live_caches().all().empty()) return;
  const std::string folder = store_.identity(folder_);
  for (const auto& cache : live_caches().all()) cache->forget_folder(folder);
}

}  // namespace blazarr
