// Plans the passes that fill the levels of one image within a memory limit.
//
// A task covers about as much of the level that it reads as there is memory, so that a kill loses
// little and a cluster can share the work. Levels beyond its reach are made by another pass, from
// the last level that was written. Two cases add passes, as they do to a copy:
// - The source's chunks suit the target's so badly that level 0 is first copied by itself.
// - Shards do not fit in memory. The levels go to smaller ones, which are then streamed into them.
#pragma once

#include "tools/copy/copy_plan.h"
#include "tools/pyramid/pass.h"

namespace blazarr {

struct PassRequest {
  SourceChunks source;
  // Their blocks are yet to be chosen.
  std::vector<PassLevel> levels;
  std::vector<ImageAxis> axes;
  Downsampling method;
  // Scratch arrays get this path with more added.
  Location scratch;
};

void plan_passes(PassRequest request, CopyPlan& plan);

}  // namespace blazarr
