// All that the engine asks of a GPU. A separate library implements it, and links nothing of ours.
//
// No call changes which device is current for its thread. Failures are reported through `Raise`.
#pragma once

#include <memory>
#include <optional>

#include "codec/device_format.h"
#include "gpu/kernel_jobs.h"

namespace blazarr::device {

// Changes with anything in this file or in those that it includes.
inline constexpr int kBackendVersion = 1;

// Of every allocation.
inline constexpr std::size_t kAllocationAlignment = 256;
// Of every buffer that is coded. An input is followed by `kCodingSlack` bytes that may be read.
inline constexpr std::size_t kCodingAlignment = 16;
inline constexpr std::size_t kCodingSlack = 256;
// Of the offset and size of a direct transfer.
inline constexpr std::size_t kDirectAlignment = 4096;

// For `Backend::wait_for`, beside the handles of streams.
inline constexpr std::uintptr_t kAllStreams = 0;
inline constexpr std::uintptr_t kLegacyStream = 1;

enum class Fault : std::uint8_t { kUnavailable, kFailure };
// Throws the engine's exception for a fault.
using Raise = void (*)(Fault fault, const char* cause);

enum class Memory : std::uint8_t { kDevice, kPinned };

// Each array has `count` entries. They and all that they point to are on the device.
struct CodingBatch {
  Format format = {};
  Direction direction = {};
  std::size_t count = 0;
  // Of every chunk, decoded.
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
  // For the whole batch.
  std::size_t scratch = 0;
  // The room that each output must have.
  std::size_t capacity = 0;
};

// Work on one device, in order. It has happened only once `is_done` or `finish` says so. A stream
// takes one call at a time, from any thread.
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

  // These finish the stream's work and their own. The stream keeps its managers for the next call.
  virtual std::size_t container_capacity(Format format, std::size_t size) = 0;
  // The container's size.
  virtual std::size_t encode_container(Format format, const std::byte* from, std::size_t size,
                                       std::byte* to) = 0;
  // The decoded size, or nothing unless the bytes are exactly one container of that format.
  virtual std::optional<std::size_t> container_content(Format format, const std::byte* from,
                                                       std::size_t size) = 0;
  // `size` is what `container_content` gave. False if the container is damaged.
  virtual bool decode_container(Format format, const std::byte* from, std::byte* to,
                                std::size_t size) = 0;
};

// Between a file and a device, with no copy on the host.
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
  // At least one: having none is `Fault::kUnavailable`.
  virtual int device_count() = 0;
  virtual int current_device() = 0;
  // Nothing for memory that no device can reach.
  virtual std::optional<int> device_of(const void* address) = 0;
  // Returns once what others have queued on their stream is done.
  virtual void wait_for(int device, std::uintptr_t stream) = 0;

  // Null if there is not enough.
  virtual std::byte* allocate(int device, Memory memory, std::size_t size) = 0;
  // Waits for all of the device's work. Never fails.
  virtual void free(int device, Memory memory, std::byte* block) = 0;

  virtual std::unique_ptr<Stream> new_stream(int device) = 0;

  // Not for containers. Nothing if chunks of that size cannot be coded.
  virtual std::optional<CodingNeeds> needs(int device, Format format, Direction direction,
                                           std::size_t count, std::size_t chunk_size) = 0;

  // From which size a direct transfer beats one through pinned memory.
  virtual std::size_t least_direct_size() = 0;
  // The bytes that were moved, which may be too few. Nothing, with nothing done, if the transfer
  // would not really be direct.
  virtual std::optional<std::size_t> transfer(int device, const DirectTransfer& direct) = 0;

 protected:
  ~Backend() = default;
};

}  // namespace blazarr::device

// What the library exports. Null if `version` is not its own.
extern "C" __attribute__((visibility("default"))) blazarr::device::Backend* blazarr_backend(
    int version, blazarr::device::Raise raise);
