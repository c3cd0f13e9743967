// The engine's interface to a GPU. A separate library implements it, and links nothing of ours.
//
// No call changes which device is current for its thread. Failures are reported through `Raise`.
#pragma once

#include <memory>
#include <optional>

#include "codec/device_format.h"
#include "gpu/kernel_jobs.h"

namespace blazarr::device {

// Increase this after any change to the code in this file or in the files that it includes.
inline constexpr int kBackendVersion = 1;

// Every allocation has this alignment.
inline constexpr std::size_t kAllocationAlignment = 256;
// Every buffer that is encoded or decoded has this alignment. An input is followed by
// `kCodingSlack` bytes that may be read.
inline constexpr std::size_t kCodingAlignment = 16;
inline constexpr std::size_t kCodingSlack = 256;
// A direct transfer's offset and size are multiples of this.
inline constexpr std::size_t kDirectAlignment = 4096;

// `Backend::wait_for` takes these as well as the handles of streams.
inline constexpr std::uintptr_t kAllStreams = 0;
inline constexpr std::uintptr_t kLegacyStream = 1;

enum class Fault : std::uint8_t { kUnavailable, kFailure };
// Throws the engine's exception for a fault.
using Raise = void (*)(Fault fault, const char* cause);

enum class Memory : std::uint8_t { kDevice, kPinned };

// Chunks to encode or decode together. Each array has `count` entries. The arrays and the memory
// that they point to are on the device.
struct CodingBatch {
  Format format = {};
  Direction direction = {};
  std::size_t count = 0;
  // The decoded size of every chunk.
  std::size_t chunk_size = 0;
  const void* const* inputs = nullptr;
  const std::size_t* input_sizes = nullptr;
  void* const* outputs = nullptr;
  const std::size_t* capacities = nullptr;
  // The results. A status of zero is success.
  std::size_t* output_sizes = nullptr;
  std::int32_t* statuses = nullptr;
  void* scratch = nullptr;
  std::size_t scratch_size = 0;
};

struct CodingNeeds {
  // The scratch memory for the whole batch.
  std::size_t scratch = 0;
  // The capacity that each output must have.
  std::size_t capacity = 0;
};

// Runs work on one device, in order. Work has finished only once `is_done` or `finish` says so. A
// stream takes one call at a time, from any thread.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual void upload(const std::byte* pinned, std::byte* to, std::size_t size) = 0;
  virtual void download(const std::byte* from, std::byte* pinned, std::size_t size) = 0;
  // `jobs` is on the device.
  virtual void run(const Job* jobs, std::int64_t job_count, std::int64_t tile_count) = 0;
  virtual void code(const CodingBatch& batch) = 0;

  virtual bool is_done() = 0;
  virtual void finish() = 0;

  // The container calls are synchronous, and first finish the stream's earlier work. The stream
  // keeps its nvCOMP managers for the next call.
  virtual std::size_t container_capacity(Format format, std::size_t size) = 0;
  // Returns the container's size.
  virtual std::size_t encode_container(Format format, const std::byte* from, std::size_t size,
                                       std::byte* to) = 0;
  // The decoded size, or nothing unless the bytes are exactly one container of that format.
  virtual std::optional<std::size_t> container_content(Format format, const std::byte* from,
                                                       std::size_t size) = 0;
  // `size` is what `container_content` gave. False if the container is damaged.
  virtual bool decode_container(Format format, const std::byte* from, std::byte* to,
                                std::size_t size) = 0;
};

// A transfer between a file and a device, with no copy on the host.
struct DirectTransfer {
  bool writes_file = false;
  int descriptor = -1;
  std::uint64_t offset = 0;
  std::byte* memory = nullptr;
  std::size_t size = 0;
};

// Thread-safe, and never destroyed.
class Backend {
 public:
  // At least one. Having no device raises `Fault::kUnavailable`.
  virtual int device_count() = 0;
  virtual int current_device() = 0;
  // Nothing for memory that no device can reach.
  virtual std::optional<int> device_of(const void* address) = 0;
  // Waits for the work that another library has queued on `stream`.
  virtual void wait_for(int device, std::uintptr_t stream) = 0;

  // Null if there is not enough memory.
  virtual std::byte* allocate(int device, Memory memory, std::size_t size) = 0;
  // Waits for all of the device's work. Never fails.
  virtual void free(int device, Memory memory, std::byte* block) = 0;

  virtual std::unique_ptr<Stream> new_stream(int device) = 0;

  // `format` must not be a container. Nothing if chunks of that size cannot be coded.
  virtual std::optional<CodingNeeds> needs(int device, Format format, Direction direction,
                                           std::size_t count, std::size_t chunk_size) = 0;

  // The size from which a direct transfer is faster than one through pinned memory.
  virtual std::size_t least_direct_size() = 0;
  // Returns how many bytes were moved, which may be too few. If the transfer would not really be
  // direct, it moves nothing and returns nothing.
  virtual std::optional<std::size_t> transfer(int device, const DirectTransfer& direct) = 0;

 protected:
  ~Backend() = default;
};

}  // namespace blazarr::device

// The library's only export. Null if `version` is not the one that the library was built with.
extern "C" __attribute__((visibility("default"))) blazarr::device::Backend* blazarr_backend(
    int version, blazarr::device::Raise raise);
