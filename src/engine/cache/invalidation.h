// Keeps every cache in the process true to the process's own writes, through whichever handle.
//
// Caches are told when these are destroyed, so also after a failure, which may have changed part.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "engine/cache/chunk_cache.h"
#include "engine/stored_array.h"

namespace blazarr {

// Of the chunk at `position` in the grid of chunks, which is in the object `key` at `slot`.
CacheKey cache_key(const StoredArray& array, std::string_view key, std::int64_t slot,
                   DimsView position);

// A change to one object of an array.
class ObjectChange {
 public:
  // Which chunks of a shard change. Without it, all do.
  using Slots = std::optional<FunctionRef<std::vector<std::int64_t>()>>;

  ObjectChange(const StoredArray& array, const std::string& key, Slots slots = {})
      : array_(array), key_(key), slots_(slots) {}
  ObjectChange(const ObjectChange&) = delete;
  ObjectChange& operator=(const ObjectChange&) = delete;
  ~ObjectChange();

 private:
  const StoredArray& array_;
  const std::string& key_;
  Slots slots_;
};

// A change to all that is below a folder.
class FolderChange {
 public:
  FolderChange(const Store& store, std::string_view folder) : store_(store), folder_(folder) {}
  FolderChange(const FolderChange&) = delete;
  FolderChange& operator=(const FolderChange&) = delete;
  ~FolderChange();

 private:
  const Store& store_;
  std::string_view folder_;
};

}  // namespace blazarr
