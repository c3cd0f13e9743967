#include "machine.h"

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace blazarr::gpu_double {
namespace {

using device::kAllocationAlignment;

constexpr std::align_val_t kAlignment{kAllocationAlignment};
constexpr int kGarbage = 0xA5;

}  // namespace

void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "the GPU double requires that %s\n", rule);
  std::abort();
}

Machine& Machine::get() {
  static auto* const machine = new Machine;
  return *machine;
}

std::byte* Machine::allocate(int device, Memory memory, std::size_t size, bool for_engine) {
  require(size > 0 && (device == 0 || device == 1), "an allocation has a size and a device");
  if (for_engine && fails("allocate")) return nullptr;
  auto* const bytes = static_cast<std::byte*>(operator new(size, kAlignment));
  std::memset(bytes, kGarbage, size);
  std::byte* address = bytes;
  if (memory == Memory::kDevice) {
    // The address has no more alignment than the back end promises.
    void* const pages = mmap(nullptr, size + kAllocationAlignment, PROT_NONE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(pages != MAP_FAILED, "there is address space");
    address = static_cast<std::byte*>(pages) + kAllocationAlignment;
  }
  const bool is_counted = for_engine && memory == Memory::kDevice;
  allocations_.emplace(address, Allocation{device, memory, size, bytes, is_counted});
  if (is_counted) counts["bytes"] += static_cast<std::int64_t>(size);
  counts["peak_bytes"] = std::max(counts["peak_bytes"], counts["bytes"]);
  counts["allocations"] += for_engine ? 1 : 0;
  return address;
}

void Machine::free(Memory memory, std::byte* block) {
  const auto freed = allocations_.extract(block);
  require(freed && freed.mapped().memory == memory, "what is freed was allocated so");
  const Allocation& allocation = freed.mapped();
  if (allocation.is_counted) counts["bytes"] -= static_cast<std::int64_t>(allocation.size);
  if (memory == Memory::kDevice)
    munmap(block - kAllocationAlignment, allocation.size + kAllocationAlignment);
  operator delete(allocation.bytes, kAlignment);
}

Machine::Allocations::const_iterator Machine::find(const void* address) const {
  const auto* const byte = static_cast<const std::byte*>(address);
  auto found = allocations_.upper_bound(byte);
  if (found == allocations_.begin()) return allocations_.end();
  --found;
  return byte < found->first + found->second.size ? found : allocations_.end();
}

std::optional<int> Machine::device_of(const void* address) const {
  const auto found = find(address);
  if (found == allocations_.end() || found->second.memory != Memory::kDevice) return std::nullopt;
  return found->second.device;
}

std::byte* Machine::reach(int device, Memory memory, const void* address, std::size_t size) const {
  const auto found = find(address);
  require(found != allocations_.end(), "memory is allocated while work uses it");
  const auto& [start, allocation] = *found;
  require(allocation.memory == memory, "host memory is pinned, and other memory is a device's");
  require(allocation.device == device, "work keeps to the memory of its own device");
  const std::size_t offset = static_cast<const std::byte*>(address) - start;
  require(size <= allocation.size - offset, "work keeps within its allocations");
  return allocation.bytes + offset;
}

bool Machine::fails(const std::string& fault) {
  const auto found = faults.find(fault);
  if (found == faults.end() || found->second-- > 0) return false;
  ++counts["faults"];
  return true;
}

}  // namespace blazarr::gpu_double
