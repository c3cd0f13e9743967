// nvCOMP's managers, which encode and decode its containers.
#pragma once

#include <cuda_runtime_api.h>

#include <map>

#include "gpu/backend.h"

namespace nvcomp {
struct nvcompManagerBase;  // NOLINT(readability-identifier-naming)
}

namespace blazarr::cuda {

// The managers of one stream, each made on first use. The calls match those of `device::Stream`.
// The stream's device must be current.
class Managers {
 public:
  explicit Managers(cudaStream_t stream) : stream_(stream) {}

  std::size_t capacity(device::Format format, std::size_t size);
  std::size_t encode(device::Format format, const std::byte* from, std::size_t size, std::byte* to);
  std::optional<std::size_t> content(device::Format format, const std::byte* from,
                                     std::size_t size);
  bool decode(device::Format format, const std::byte* from, std::byte* to, std::size_t size);

  void clear() { managers_.clear(); }

 private:
  // The manager for content of `size` bytes.
  nvcomp::nvcompManagerBase& manager(device::Format format, std::size_t size);
  // Runs `work` once the stream has finished, and finishes it again. False if nvCOMP refused the
  // data, which is a failure unless `may_refuse`.
  template <class Work>
  bool attempt(bool may_refuse, const Work& work);

  cudaStream_t stream_;
  std::map<std::pair<device::Format, bool>, std::shared_ptr<nvcomp::nvcompManagerBase>> managers_;
};

}  // namespace blazarr::cuda
