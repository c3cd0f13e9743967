#pragma once

#include "engine/write/write.h"

namespace blazarr {

// The commits of a write whose values are on a device.
void commit_from_device(const StoredArray& array, const Plan& plan, WriteSource values,
                        const WriteOptions& options);

}  // namespace blazarr
