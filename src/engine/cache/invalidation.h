// Invalidates every cache in the process after the process's own writes, through whichever handle.
//
// Hold one of the classes below while changing the store. It acts in its destructor, and so also
// after a failure, which may have made part of the change.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "engine/cache/chunk_cache.h"
#include "engine/stored_array.h"

namespace blazarr {

// The cache key of the chunk at `position` in the grid of chunks, which is stored at `slot` of the
// object `key`.
CacheKey cache_key(const StoredArray& array, std::string_view key, std::int64_t slot,
                   DimsView position);

// Invalidates one object of an array.
class ObjectInvalidation {
 public:
  // Lists the chunks of a shard that change. Without it, all of them do.
  using Slots = std::optional<FunctionRef<std::vector<std::int64_t>()>>;

  ObjectInvalidation(const StoredArray& array, const std::string& key, Slots slots = {})
      : array_(array), key_(key), slots_(slots) {}
  ObjectInvalidation(const ObjectInvalidation&) = delete;
  ObjectInvalidation& operator=(const ObjectInvalidation&) = delete;
  ~ObjectInvalidation();

 private:
  const StoredArray& array_;
  const std::string& key_;
  Slots slots_;
};

// Invalidates everything below a folder.
class FolderInvalidation {
 public:
  FolderInvalidation(const Store& store, std::string_view folder)
      : store_(store), folder_(folder) {}
  FolderInvalidation(const FolderInvalidation&) = delete;
  FolderInvalidation& operator=(const FolderInvalidation&) = delete;
  ~FolderInvalidation();

 private:
  const Store& store_;
  std::string_view folder_;
};

}  // namespace blazarr
