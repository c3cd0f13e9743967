#include "gpu/cuda/kernel.h"

namespace blazarr::cuda {
namespace {

__global__ void __launch_bounds__(device::kTileThreads)
    run_jobs(const device::Job* jobs, std::int64_t job_count) {
  device::run_thread(jobs, job_count, blockIdx.x, threadIdx.x);
}

}  // namespace

cudaError_t launch_jobs(const device::Job* jobs, std::int64_t job_count, std::int64_t tile_count,
                        cudaStream_t stream) {
  if (tile_count > INT32_MAX) return cudaErrorInvalidConfiguration;
  void* arguments[] = {&jobs, &job_count};
  // Unlike the triple brackets, this gives the status of this launch and of no earlier call.
  return cudaLaunchKernel(run_jobs, dim3(static_cast<unsigned>(tile_count)),
                          dim3(device::kTileThreads), arguments, 0, stream);
}

}  // namespace blazarr::cuda
