// Interpolates between an array's elements, blending corners where their chunk is decoded.
//
// Each chunk's share of a point is summed separately, and the shares are added in a fixed order, so
// the result does not depend on what is cached.
#pragma once

#include "engine/points/interpolation_task.h"

namespace blazarr {

// Looks each point up in the cache, in the order given. Returns false if a chunk is not there.
bool interpolate_cached(const InterpolationTask& task);

// Sorts the points' parts by chunk, and takes them through the read path.
void interpolate_stored(const InterpolationTask& task);

}  // namespace blazarr
