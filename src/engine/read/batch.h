// Many selections, of any arrays, on the one read path.
#pragma once

#include "engine/read/scatter.h"

namespace blazarr {

struct BatchMember {
  const StoredArray& array;
  const Plan& plan;
  Scatter scatter;
  // Where the scatter's output is. On a device, that only says what a `DeviceSink` is to do.
  int device = kHost;
};

// Each chunk is fetched and decoded once for each device, however many members want it and through
// whichever handles. The arrays share the cores.
void read_members(std::span<const BatchMember> members);

}  // namespace blazarr
