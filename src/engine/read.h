// The read path: plan, locate, merge nearby ranges, fetch, decode, scatter.
#pragma once

#include "blazarr/array.h"
#include "engine/stored_array.h"
#include "plan/plan.h"

namespace blazarr {

// `options.strings` is given exactly if the elements vary in size.
void read(const StoredArray& array, const Plan& plan, std::byte* out, const ReadOptions& options);

}  // namespace blazarr
