#include "store/icechunk/manifest_cache.h"

#include <cerrno>

#include "os/fork.h"
#include "runtime/interrupts.h"
#include "runtime/settings.h"
#include "store/contract.h"
#include "store/local/file.h"

namespace blazarr::icechunk {

std::shared_ptr<const Manifest> ManifestCache::get(Slot& slot) {
  for (Backoff backoff;; backoff.wait()) {
    const LeafLock lock(&slot);
    if (slot.manifest) return slot.manifest;
    if (slot.loading == fork_generation() && !is_handling_interrupt()) continue;
    slot.loading = fork_generation();
    break;
  }
  std::shared_ptr<const Manifest> manifest;
  try {
    manifest = load(slot);
  } catch (...) {
    const LeafLock lock(&slot);
    slot.loading.reset();
    throw;
  }
  {
    const LeafLock lock(&slot);
    slot.loading.reset();
    slot.manifest = manifest;
  }
  make_room_for(slot, manifest->size());
  return manifest;
}

std::shared_ptr<const Manifest> ManifestCache::load(const Slot& slot) const {
  const std::string key = key_of(slot);
  std::shared_ptr<const MetadataFile> file = MetadataFile::read(*store_, key, FileType::kManifest);
  if (!file) throw StoreError(EIO, "the snapshot's manifest is absent", store_->name(), key);
  return located(*store_, key,
                 [&] { return std::make_shared<Manifest>(std::move(file), slot.name); });
}

void ManifestCache::make_room_for(Slot& slot, std::size_t bytes) {
  const std::uint64_t limit = setting::memory() / 2;
  std::vector<Slot*> evicted;
  {
    const LeafLock lock(this);
    for (bytes_ += bytes; bytes_ > limit && !loaded_.empty(); loaded_.pop_front()) {
      evicted.push_back(loaded_.front().first);
      bytes_ -= loaded_.front().second;
    }
    loaded_.emplace_back(&slot, bytes);
  }
  for (Slot* old : evicted) {
    std::shared_ptr<const Manifest> freed;
    const LeafLock lock(old);
    freed.swap(old->manifest);
  }
}

}  // namespace blazarr::icechunk
