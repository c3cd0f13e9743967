#include "gpu/library.h"

#include <fmt/format.h>

#include <atomic>

#include "base/arithmetic.h"
#include "base/mutex.h"
#include "blazarr/cuda.h"
#include "blazarr/errors.h"
#include "os/fork.h"
#include "os/paths.h"
#include "os/process.h"
#include "os/shared_library.h"

namespace blazarr::device {
namespace {

[[noreturn]] void raise(Fault fault, const char* cause) {
  if (fault == Fault::kFailure) throw DeviceError(cause);
  throw UnsupportedError(fmt::format("no GPU can be used: {}", cause));
}

[[noreturn]] void unavailable(const std::string& cause) {
  raise(Fault::kUnavailable, cause.c_str());
}

std::string library_path() {
  if (std::string chosen = environment("BLAZARR_CUDA_LIBRARY"); !chosen.empty()) return chosen;
  const std::filesystem::path path = own_binary().replace_filename("libblazarr_cuda.so");
  if (path_exists(path)) return path;
  unavailable(fmt::format(
      "blazarr was built without its CUDA back end, {}. Build it with the CUDA toolkit and "
      "`BLAZARR_CUDA=1 pip install '.[cuda]'`, or with CMake's -DBLAZARR_CUDA=ON",
      path.native()));
}

Backend& load() {
  const std::string path = library_path();
  const SharedLibrary library(path);
  if (!library.error().empty()) {
    unavailable(fmt::format(
        "the CUDA back end cannot be loaded: {}. It needs nvCOMP 5 and cuFile, which the "
        "extra blazarr[cuda] installs",
        library.error()));
  }
  const auto open = reinterpret_cast<decltype(&blazarr_backend)>(library.find("blazarr_backend"));
  Backend* const loaded = open != nullptr ? open(kBackendVersion, raise) : nullptr;
  if (loaded == nullptr) unavailable(path + " is not a back end for this version of blazarr");
  loaded->device_count();
  return *loaded;
}

// Lets one thread at a time load the back end. A failure is not remembered, so whatever was missing
// can be installed while the process runs.
struct Loading {
  Mutex mutex;
};

constinit std::atomic<Backend*> started = nullptr;
constinit std::atomic<std::uint64_t> started_in = 0;
constinit std::atomic<bool> caller_waits = false;

}  // namespace

Backend& backend() {
  if (started == nullptr) {
    const MutexLock lock(per_process<Loading>().mutex);
    if (started == nullptr) {
      started_in = fork_generation();
      started = &load();
    }
  }
  if (started_in == fork_generation()) return *started;
  unavailable("CUDA was started before this process was forked. Start processes by spawning");
}

void check_device(int device) {
  const int count = backend().device_count();
  if (device >= 0 && device < count) return;
  throw ArgumentError(
      fmt::format("there is no cuda:{}: the last GPU is cuda:{}", device, count - 1));
}

void check_type(const DataType& dtype) {
  if (dtype.has_variable_size()) {
    throw UnsupportedError("elements of variable size cannot be in a GPU's memory");
  }
  if (dtype != dtype.with_byte_order(std::endian::native)) {
    throw ArgumentError("a GPU's memory must be in native byte order, and is " + dtype.name());
  }
}

void check_view(const ConstView& view) {
  check_device(view.device);
  check_type(view.dtype);
  if (product(view.shape) == 0) return;
  if (backend().device_of(view.data) != view.device) {
    throw ArgumentError(fmt::format("the memory is not that of cuda:{}", view.device));
  }
  if (!caller_waits) backend().wait_for(view.device, kLegacyStream);
}

void leave_waiting_to_caller() { caller_waits = true; }

}  // namespace blazarr::device

bool blazarr::cuda::available() {
  try {
    device::backend();
    return true;
  } catch (const UnsupportedError&) {
    return false;
  }
}
