#pragma once

#include "gpu/memory.h"

namespace blazarr::device {

// As `take_block`, for the work of a queue. Only these, and idle blocks, count against the budget:
// if large results or buffers did, nothing would be kept for reuse while they live.
Block take_working_block(int device, Memory memory, std::size_t size);

}  // namespace blazarr::device
