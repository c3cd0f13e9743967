// Reporting failures, and making a device current.
#pragma once

#include <cuda_runtime_api.h>

#include <string>

#include "gpu/backend.h"

namespace blazarr::cuda {

// Call this before anything else in the back end.
void report_through(device::Raise raise);

[[noreturn]] void fail(const std::string& cause, device::Fault fault = device::Fault::kFailure);

// `action` completes "CUDA cannot ...".
void check(cudaError_t status, const char* action);

// Starts the driver, once.
int device_count();

std::optional<int> device_of(const void* address);

// Makes a device's primary context current on this thread, and then restores the one before it.
// `cudaSetDevice` could restore only by creating a context on a device that may never be used.
class OnDevice {
 public:
  explicit OnDevice(int device);
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice();
};

// Runs `work`, which frees something, and ignores failure: freeing fails only if the context and
// all its resources are gone.
template <class Work>
void clean_up(int device, const Work& work) noexcept {
  try {
    const OnDevice current(device);
    work();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace blazarr::cuda
