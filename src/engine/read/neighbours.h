// Groups plain chunks that lie close together in one file, for a store that `holds_ranges`.
#pragma once

#include "engine/read/merge_ranges.h"
#include "engine/stored_array.h"
#include "plan/plan.h"

namespace blazarr {

// Objects of a plan that one request fetches.
struct Neighbours {
  std::vector<std::int64_t> objects;
  std::vector<std::string> keys;
  std::uint64_t bytes = 0;
};

// An object that is not a range of a file is a group of its own.
std::vector<Neighbours> group_neighbours(const StoredArray& array, const Plan& plan,
                                         std::span<const std::int64_t> objects,
                                         const MergeLimits& limits);

}  // namespace blazarr
