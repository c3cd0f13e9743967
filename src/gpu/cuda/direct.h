// GPUDirect Storage, through cuFile.
#pragma once

#include "gpu/backend.h"

namespace blazarr::cuda {

// Whether the kernel has the driver for it. Without that, cuFile only copies through the host.
bool has_storage_driver();

// As `Backend::transfer`, for when the device is current.
std::optional<std::size_t> transfer_directly(const device::DirectTransfer& direct);

}  // namespace blazarr::cuda
