#include "engine/cache_updates.h"

#include "runtime/fork.h"

namespace blazarr {
namespace {

class LiveCaches {
 public:
  void add(const std::shared_ptr<Cache::State>& cache) {
    const LeafLock lock(this);
    caches_.push_back(cache);
    any_ = true;
  }

  std::vector<std::shared_ptr<Cache::State>> all() {
    std::vector<std::shared_ptr<Cache::State>> live;
    if (!any_) return live;
    const LeafLock lock(this);
    std::erase_if(caches_, [&](const std::weak_ptr<Cache::State>& weak) {
      return live.emplace_back(weak.lock()) == nullptr;
    });
    std::erase(live, nullptr);
    any_ = !live.empty();
    return live;
  }

 private:
  std::vector<std::weak_ptr<Cache::State>> caches_;
  std::atomic<bool> any_ = false;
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

}  // namespace

Cache::Cache(std::uint64_t max_bytes) : state_(std::make_shared<State>(max_bytes)) {
  live_caches().add(state_);
}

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

ObjectChange::~ObjectChange() {
  const auto caches = live_caches().all();
  if (caches.empty()) return;
  const std::string object = identity_of(array_, key_);
  const auto slots = slots_ && array_.is_sharded() ? std::optional((*slots_)()) : std::nullopt;
  for (const auto& cache : caches) cache->forget_object(object, slots);
}

FolderChange::~FolderChange() {
  for (const auto& cache : live_caches().all()) cache->forget_folder(store_.identity(folder_));
}

}  // namespace blazarr
