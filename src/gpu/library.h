// The back end, loaded on first use.
#pragma once

#include "blazarr/view.h"
#include "gpu/backend.h"

namespace blazarr::device {

// Throws `UnsupportedError`, saying what is missing, unless there is a GPU to use.
Backend& backend();

// Also throws `ArgumentError` if there is no such device.
void check_device(int device);

// Throws unless elements of that type can be in a device's memory.
void check_type(const DataType& dtype);

// Both of those, and that the memory is the device's. Then, as `cudaMemcpy` does, it waits for the
// default stream, where the caller's work on that memory may be queued.
void check_view(const ConstView& view);

// Ends that wait for good. For a binding that asks each array for its own stream and waits there.
void leave_waiting_to_caller();

}  // namespace blazarr::device
