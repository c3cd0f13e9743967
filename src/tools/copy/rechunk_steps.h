// The steps that take an array to its copy within a memory limit.
//
// Usually there is one. Across the grain, where a block that fits in memory would cut each source
// chunk into many, the values first go to a scratch array whose chunks suit both sides. A shard
// that does not fit is encoded as smaller scratch shards, whose chunks then stream into it.
#pragma once

#include "tools/copy/step.h"
#include "tools/copy/target_metadata.h"

namespace blazarr {

struct RouteRequest {
  Presence source;
  std::shared_ptr<const StoredArray> target;
  const Recipe& recipe;
  std::uint64_t memory = 0;
  // Scratch arrays get this path with a number added.
  Location scratch;
};

// Each step but the last writes a scratch array, which the next reads.
std::vector<Step> plan_route(const RouteRequest& request);

}  // namespace blazarr
