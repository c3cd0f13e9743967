// The state of the double: a machine with two GPUs, which stops the process at any misuse.
//
// An address of device memory cannot be read or written. Its bytes are in a block of the heap that
// only the double finds, where a sanitizer sees any access out of bounds.
#pragma once

#include <map>
#include <mutex>
#include <random>
#include <string>

#include "gpu/backend.h"

namespace blazarr::gpu_double {

using device::Memory;

void require(bool holds, const char* rule);

// Use it only with its mutex held.
class Machine {
 public:
  static Machine& get();

  // What the engine allocates is counted, and can be made to fail.
  std::byte* allocate(int device, Memory memory, std::size_t size, bool for_engine);
  void free(Memory memory, std::byte* block);
  std::optional<int> device_of(const void* address) const;

  // Where the bytes really are. They must lie within one allocation.
  std::byte* reach(int device, Memory memory, const void* address, std::size_t size) const;
  template <class T>
  T* reach(int device, const T* address, std::size_t count) const {
    require(reinterpret_cast<std::uintptr_t>(address) % alignof(T) == 0, "values are aligned");
    return reinterpret_cast<T*>(
        reach(device, Memory::kDevice, static_cast<const void*>(address), count * sizeof(T)));
  }

  // Whether the current operation is to fail with `fault`.
  bool fails(const std::string& fault);

  std::mutex mutex;
  device::Raise raise = nullptr;
  std::minstd_rand random;
  std::map<std::string, std::int64_t> counts;
  // For each fault, how many operations still succeed before all later ones fail.
  std::map<std::string, std::int64_t> faults;

 private:
  struct Allocation {
    int device;
    Memory memory;
    std::size_t size;
    std::byte* bytes;
    bool is_counted;
  };
  using Allocations = std::map<const std::byte*, Allocation>;

  Allocations::const_iterator find(const void* address) const;

  Allocations allocations_;
};

void run_jobs(int device, const device::Job* jobs, std::int64_t job_count, std::int64_t tile_count);

std::optional<device::CodingNeeds> coding_needs(device::Format format, device::Direction direction,
                                                std::size_t count, std::size_t chunk_size);
void code_batch(int device, const device::CodingBatch& batch);

// A container of the double's own, which is nothing like nvCOMP's.
std::size_t container_capacity(std::size_t size);
std::size_t encode_container(int device, device::Format format, const std::byte* from,
                             std::size_t size, std::byte* to);
std::optional<std::size_t> container_content(int device, device::Format format,
                                             const std::byte* from, std::size_t size);
bool decode_container(int device, const std::byte* from, std::byte* to, std::size_t size);

}  // namespace blazarr::gpu_double
