// Keeps the stored bytes of remote objects in a folder, as they were fetched.
//
// An object is named by a hash of its store's identity and its key. The file of that name has the
// range that opened it, a whole chunk or a shard's index, and tells which version to ask the server
// about. Other ranges are in a subfolder. Only objects with an ETag are kept.
#pragma once

#include <map>
#include <memory>

#include "blazarr/store.h"
#include "engine/cache/cached_range.h"

namespace blazarr {

// Thread-safe.
class DiskCache : public std::enable_shared_from_this<DiskCache> {
 public:
  DiskCache(const std::string& folder, std::uint64_t capacity) : folder_(folder, capacity) {}

  // As `Store::open_for`. `metadata` is a hash of how the array reads its objects: a check counts
  // only for the metadata that it was made under, since the two change together.
  std::shared_ptr<const Snapshot> open(const std::shared_ptr<Store>& store, const std::string& key,
                                       FirstRead first, std::uint64_t metadata);

  // Has the objects checked again whose identity and key begin so.
  void forget_checks(const std::string& start);
  // Removes the files of an object.
  void discard(const Store& store, const std::string& key) const;

 private:
  class Object;

  struct Check {
    std::weak_ptr<const Store> by;
    std::uint64_t metadata = 0;
    CachedVersion version;
  };

  std::optional<CachedVersion> checked_version(const std::shared_ptr<Store>& store,
                                               const std::string& identity,
                                               std::uint64_t metadata) const;
  // Does nothing if any check has been forgotten since `epoch`.
  void note_check(const std::string& identity, Check check, std::uint64_t epoch);

  CacheFolder folder_;
  // By identity and key. `LeafLock(this)` guards it, and changes to `epoch_`.
  std::map<std::string, Check> checks_;
  std::atomic<std::uint64_t> epoch_ = 0;
};

}  // namespace blazarr
