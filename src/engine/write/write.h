// The write path: commits each object that a plan touches.
#pragma once

#include "blazarr/array.h"
#include "engine/stored_array.h"
#include "plan/plan.h"

namespace blazarr {

struct WriteSource {
  const std::byte* data = nullptr;
  // Whether the plan's user strides are all zero, so that one element goes everywhere.
  bool is_one_element = false;
  // On a device, the elements are in native byte order, and not in the array's.
  int device = kHost;
};

void write(const StoredArray& array, const Plan& plan, WriteSource values,
           const WriteOptions& options);

// As `write`, without checking that the handle is fresh. The caller must keep other writers from
// changing the array's document.
void write_unchecked(const StoredArray& array, const Plan& plan, WriteSource values,
                     const WriteOptions& options);

}  // namespace blazarr
