// What the handles of arrays and groups have in common.
#pragma once

#include <functional>

#include "base/handles.h"
#include "blazarr/group.h"

namespace blazarr {

class ConsolidatedWatch;

class NodeHandle {
 public:
  // `summary` is the one that the node was found in, if any.
  NodeHandle(Location location, bool writable, std::optional<Cache> cache = {},
             std::shared_ptr<ConsolidatedWatch> summary = {})
      : location_(std::move(location)),
        cache_(std::move(cache)),
        summary_(std::move(summary)),
        read_only_(!writable || location_.store->read_only()) {}

  const Location& location() const { return location_; }
  Store& store() const { return *location_.store; }
  const std::string& path() const { return location_.path; }
  bool read_only() const { return read_only_; }

  const std::optional<Cache>& cache() const { return cache_; }
  NodeHandle with_cache(Cache cache) const {
    return {location_, !read_only_, std::move(cache), summary_};
  }
  // Makes this handle's cache forget all that is at or below it.
  void forget_cached() const;

  // Tells whether a summary still lists the node. Empty if it was not found in one.
  std::function<bool()> summary_check() const;

  // Throws `ReadOnlyError`.
  void require_writable() const;

  // Changes the stored attributes, and the summaries that hold them.
  void store_attributes(int zarr_format, NodeKind kind,
                        const std::function<void(Json&)>& edit) const;

 private:
  Location location_;
  std::optional<Cache> cache_;
  std::shared_ptr<ConsolidatedWatch> summary_;
  bool read_only_;
};

// Throws `ArgumentError` unless it is 2, 3 or left out.
void check_format_option(std::optional<int> zarr_format);

}  // namespace blazarr
