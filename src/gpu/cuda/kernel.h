// Launches the kernel whose body is in gpu/kernel_jobs.h.
#pragma once

#include <cuda_runtime_api.h>

#include "gpu/kernel_jobs.h"

namespace blazarr::cuda {

cudaError_t launch_jobs(const device::Job* jobs, std::int64_t job_count, std::int64_t tile_count,
                        cudaStream_t stream);

}  // namespace blazarr::cuda
