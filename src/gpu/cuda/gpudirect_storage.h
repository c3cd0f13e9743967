// GPUDirect Storage, through cuFile.
#pragma once

#include "gpu/backend.h"

namespace blazarr::cuda {

// Whether the nvidia-fs driver is loaded. Without it, cuFile only copies through the host.
bool has_storage_driver();

// As `Backend::transfer`. The device must be current.
std::optional<std::size_t> transfer_directly(const device::DirectTransfer& direct);

}  // namespace blazarr::cuda
