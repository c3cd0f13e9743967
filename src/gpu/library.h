// Loads the back end on first use.
#pragma once

#include "blazarr/view.h"
#include "engine/device.h"
#include "gpu/backend.h"

namespace blazarr::device {

// Throws `UnsupportedError`, saying what is missing, unless there is a GPU to use.
Backend& backend();

// Throws unless elements of that type can be in a device's memory.
void check_type(const DataType& dtype);

// Stops `check_view` from waiting for the default stream. This is for a binding that waits for each
// array's own stream itself.
void leave_waiting_to_caller();

}  // namespace blazarr::device
