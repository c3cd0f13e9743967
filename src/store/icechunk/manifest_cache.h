// Loads a snapshot's manifests when they are needed, each by one thread while the others wait.
#pragma once

#include <deque>
#include <map>

#include "store/icechunk/manifest.h"

namespace blazarr::icechunk {

// Keeps up to half of the memory budget, and always the manifest that was loaded last.
class ManifestCache {
 public:
  // A `LeafLock` on the slot guards all but its name.
  struct Slot {
    std::string name;
    std::shared_ptr<const Manifest> manifest = {};
    // The fork generation of the process in which a thread is loading it.
    std::optional<std::uint64_t> loading = {};
  };

  // `folder` is where the manifests are.
  ManifestCache(std::shared_ptr<Store> store, std::string folder)
      : store_(std::move(store)), folder_(std::move(folder)) {}

  // Not thread-safe: all slots are made before the first `get`.
  Slot& slot(const std::string& name) { return slots_.try_emplace(name, Slot{name}).first->second; }

  // Thread-safe. Its errors name the manifest's key.
  std::shared_ptr<const Manifest> get(Slot& slot);
  std::string key_of(const Slot& slot) const { return folder_ + '/' + slot.name; }

 private:
  std::shared_ptr<const Manifest> load(const Slot& slot) const;
  void make_room_for(Slot& slot, std::size_t bytes);

  std::shared_ptr<Store> store_;
  std::string folder_;
  std::map<std::string, Slot> slots_;
  // `LeafLock(this)` guards these. The oldest comes first.
  std::deque<std::pair<Slot*, std::size_t>> loaded_;
  std::uint64_t bytes_ = 0;
};

}  // namespace blazarr::icechunk
