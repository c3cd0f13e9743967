#include "gpu/backend.h"

#include "gpu/cuda/batched.h"
#include "gpu/cuda/context.h"
#include "gpu/cuda/gpudirect_storage.h"
#include "gpu/cuda/kernel.h"
#include "gpu/cuda/nvcomp_managers.h"

namespace blazarr::cuda {
namespace {

using device::Format;
using device::Memory;

// Smaller reads are reported to be faster through pinned memory.
constexpr std::size_t kLeastDirectSize = std::size_t{64} << 20U;

cudaStream_t create_stream(int device) {
  const OnDevice current(device);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return stream;
}

class CudaStream final : public device::Stream {
 public:
  explicit CudaStream(int device)
      : device_(device), stream_(create_stream(device)), managers_(stream_) {}
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;
  ~CudaStream() override {
    clean_up(device_, [&] {
      managers_.clear();
      cudaStreamDestroy(stream_);
    });
  }

  void upload(const std::byte* pinned, std::byte* to, std::size_t size) override {
    const OnDevice current(device_);
    check(cudaMemcpyAsync(to, pinned, size, cudaMemcpyHostToDevice, stream_), "copy to the GPU");
  }

  void download(const std::byte* from, std::byte* pinned, std::size_t size) override {
    const OnDevice current(device_);
    check(cudaMemcpyAsync(pinned, from, size, cudaMemcpyDeviceToHost, stream_),
          "copy from the GPU");
  }

  void run(const device::Job* jobs, std::int64_t job_count, std::int64_t tile_count) override {
    const OnDevice current(device_);
    check(launch_jobs(jobs, job_count, tile_count, stream_), "launch a kernel");
  }

  void code(const device::CodingBatch& batch) override {
    const OnDevice current(device_);
    const nvcompStatus_t status = launch_coding(batch, stream_);
    if (status == nvcompSuccess) return;
    fail(std::string("nvCOMP cannot start a batch: ") + nvcompGetStatusString(status));
  }

  bool is_done() override {
    const OnDevice current(device_);
    const cudaError_t status = cudaStreamQuery(stream_);
    if (status == cudaErrorNotReady) return false;
    check(status, "finish its work");
    return true;
  }

  void finish() override {
    const OnDevice current(device_);
    check(cudaStreamSynchronize(stream_), "finish its work");
  }

  std::size_t container_capacity(Format format, std::size_t size) override {
    const OnDevice current(device_);
    return managers_.capacity(format, size);
  }

  std::size_t encode_container(Format format, const std::byte* from, std::size_t size,
                               std::byte* to) override {
    const OnDevice current(device_);
    return managers_.encode(format, from, size, to);
  }

  std::optional<std::size_t> container_content(Format format, const std::byte* from,
                                               std::size_t size) override {
    const OnDevice current(device_);
    return managers_.content(format, from, size);
  }

  bool decode_container(Format format, const std::byte* from, std::byte* to,
                        std::size_t size) override {
    const OnDevice current(device_);
    return managers_.decode(format, from, to, size);
  }

 private:
  int device_;
  cudaStream_t stream_;
  Managers managers_;
};

class CudaBackend final : public device::Backend {
 public:
  int device_count() override { return cuda::device_count(); }

  int current_device() override {
    int device = 0;
    check(cudaGetDevice(&device), "tell which device is current");
    return device;
  }

  std::optional<int> device_of(const void* address) override { return cuda::device_of(address); }

  void wait_for(int device, std::uintptr_t stream) override {
    const OnDevice current(device);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): CUDA's handles of its default streams are 1 and 2
    auto* const handle = reinterpret_cast<cudaStream_t>(stream);
    check(stream == device::kAllStreams ? cudaDeviceSynchronize() : cudaStreamSynchronize(handle),
          "wait for an array");
  }

  std::byte* allocate(int device, Memory memory, std::size_t size) override {
    const OnDevice current(device);
    void* block = nullptr;
    const cudaError_t status = memory == Memory::kDevice
                                   ? cudaMalloc(&block, size)
                                   : cudaHostAlloc(&block, size, cudaHostAllocDefault);
    if (status == cudaErrorMemoryAllocation) return nullptr;
    check(status, "allocate memory");
    return static_cast<std::byte*>(block);
  }

  void free(int device, Memory memory, std::byte* block) override {
    clean_up(device, [&] { (memory == Memory::kDevice ? cudaFree : cudaFreeHost)(block); });
  }

  std::unique_ptr<device::Stream> new_stream(int device) override {
    return std::make_unique<CudaStream>(device);
  }

  std::optional<device::CodingNeeds> needs(int device, Format format, device::Direction direction,
                                           std::size_t count, std::size_t chunk_size) override {
    const OnDevice current(device);
    return coding_needs(format, direction, count, chunk_size);
  }

  std::size_t least_direct_size() override {
    return has_storage_driver() ? kLeastDirectSize : SIZE_MAX;
  }

  std::optional<std::size_t> transfer(int device, const device::DirectTransfer& direct) override {
    const OnDevice current(device);
    return transfer_directly(direct);
  }
};

}  // namespace
}  // namespace blazarr::cuda

blazarr::device::Backend* blazarr_backend(int version, blazarr::device::Raise raise) {
  static blazarr::cuda::CudaBackend backend;
  if (version != blazarr::device::kBackendVersion) return nullptr;
  blazarr::cuda::report_through(raise);
  return &backend;
}
