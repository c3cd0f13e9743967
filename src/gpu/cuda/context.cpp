#include "gpu/cuda/context.h"

#include <cuda.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <vector>

namespace blazarr::cuda {
namespace {

using device::Fault;

std::atomic<device::Raise> raise_fault;

// Finds a driver function through the runtime, so that the library still loads without a driver and
// can report that.
template <class Function>
Function* driver_function(const char* name) {
  constexpr unsigned kAsOfVersion = 12000;
  void* found = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &found, kAsOfVersion, cudaEnableDefault, nullptr),
        "find its driver's functions");
  if (found == nullptr) fail(std::string("the NVIDIA driver lacks ") + name, Fault::kUnavailable);
  return reinterpret_cast<Function*>(found);
}

int count_devices() {
  int version = 0;
  cudaDriverGetVersion(&version);
  if (version == 0) fail("no NVIDIA driver is installed", Fault::kUnavailable);
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    fail("the NVIDIA driver is for CUDA " + std::to_string(version / 1000) + ", and CUDA " +
             std::to_string(CUDART_VERSION / 1000) + " is needed",
         Fault::kUnavailable);
  }
  if (status != cudaSuccess) {
    fail(std::string("CUDA cannot start: ") + cudaGetErrorString(status), Fault::kUnavailable);
  }
  if (count == 0) fail("the NVIDIA driver finds no GPU", Fault::kUnavailable);
  return count;
}

struct Driver {
  int count = count_devices();
  decltype(&cuDeviceGet) get_device = driver_function<decltype(cuDeviceGet)>("cuDeviceGet");
  decltype(&cuDevicePrimaryCtxRetain) retain =
      driver_function<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain");
  decltype(&cuCtxPushCurrent) push =
      driver_function<decltype(cuCtxPushCurrent)>("cuCtxPushCurrent");
  decltype(&cuCtxPopCurrent) pop = driver_function<decltype(cuCtxPopCurrent)>("cuCtxPopCurrent");
  decltype(&cuPointerGetAttribute) pointer_attribute =
      driver_function<decltype(cuPointerGetAttribute)>("cuPointerGetAttribute");

  std::mutex mutex;
  // Each context is retained on first use, and never released.
  std::vector<CUcontext> contexts = std::vector<CUcontext>(count);
};

// Never destroyed, since threads may use it while the process exits.
Driver& driver() {
  static auto* const started = new Driver;
  return *started;
}

void check_driver(CUresult status, int device) {
  if (status == CUDA_SUCCESS) return;
  // The two APIs number their errors alike.
  fail("CUDA cannot use cuda:" + std::to_string(device) + ": " +
       cudaGetErrorString(static_cast<cudaError_t>(status)));
}

CUcontext primary_context(int device) {
  const std::lock_guard lock(driver().mutex);
  CUcontext& kept = driver().contexts.at(device);
  if (kept != nullptr) return kept;
  CUdevice handle = 0;
  CUcontext context = nullptr;
  check_driver(driver().get_device(&handle, device), device);
  check_driver(driver().retain(&context, handle), device);
  return kept = context;
}

}  // namespace

void report_through(device::Raise raise) { raise_fault = raise; }

void fail(const std::string& cause, Fault fault) {
  raise_fault.load()(fault, cause.c_str());
  std::abort();
}

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  fail(std::string("CUDA cannot ") + action + ": " + cudaGetErrorString(status));
}

int device_count() { return driver().count; }

std::optional<int> device_of(const void* address) {
  int device = -1;
  const CUresult status = driver().pointer_attribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                                     reinterpret_cast<CUdeviceptr>(address));
  return status == CUDA_SUCCESS && device >= 0 ? std::optional(device) : std::nullopt;
}

OnDevice::OnDevice(int device) { check_driver(driver().push(primary_context(device)), device); }

OnDevice::~OnDevice() {
  CUcontext popped = nullptr;
  driver().pop(&popped);
}

}  // namespace blazarr::cuda
