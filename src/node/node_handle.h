// What the handles of arrays and groups have in common.
#pragma once

#include <functional>

#include "base/handles.h"
#include "blazarr/group.h"

namespace blazarr {

class NodeHandle {
 public:
  NodeHandle(Location location, bool writable, std::optional<Cache> cache = {},
             std::function<bool()> is_listed = {})
      : location_(std::move(location)),
        cache_(std::move(cache)),
        is_listed_(std::move(is_listed)),
        read_only_(!writable || location_.store->read_only()) {}

  const Location& location() const { return location_; }
  Store& store() const { return *location_.store; }
  const std::string& path() const { return location_.path; }
  bool read_only() const { return read_only_; }

  const std::optional<Cache>& cache() const { return cache_; }
  NodeHandle with_cache(Cache cache) const {
    return {location_, !read_only_, std::move(cache), is_listed_};
  }
  NodeHandle for_reading() const { return {location_, false, cache_, is_listed_}; }
  // Makes this handle's cache forget this node and all the nodes below it.
  void forget_cached() const;

  // Tells whether the consolidated metadata still lists the node, and is empty unless the node was
  // found there. Such an array may have no document of its own, so only its entry shows an erasure.
  const std::function<bool()>& is_listed() const { return is_listed_; }

  // Throws `ReadOnlyError`.
  void require_writable() const;

  // Changes the stored attributes, and the consolidated metadata that repeats them.
  void store_attributes(int zarr_format, NodeKind kind,
                        const std::function<void(Json&)>& edit) const;

 private:
  Location location_;
  std::optional<Cache> cache_;
  std::function<bool()> is_listed_;
  bool read_only_;
};

// Throws `ArgumentError` unless the format is 2, 3 or left out.
void check_format_option(std::optional<int> zarr_format);

}  // namespace blazarr
