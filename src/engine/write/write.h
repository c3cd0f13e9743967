// The write path: plan, fetch the partly covered chunks, merge, encode, commit.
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

// For a caller that has the array's document to itself.
void write_unchecked(const StoredArray& array, const Plan& plan, WriteSource values,
                     const WriteOptions& options);

}  // namespace blazarr
