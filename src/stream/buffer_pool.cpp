#include "stream/buffer_pool.h"

#include <algorithm>
#include <new>

#include "os/memory.h"

namespace blazarr {
namespace {

constexpr std::align_val_t kCacheLine{64};

}  // namespace

void BufferPool::Free::operator()(std::byte* memory) const { operator delete(memory, kCacheLine); }

BufferPool::Buffer BufferPool::take(std::size_t size) {
  const MutexLock lock(mutex_);
  std::vector<Memory>& idle = idle_[size];
  if (idle.empty()) {
    free_idle_down_to(limit_ - std::min<std::uint64_t>(limit_, size));
    idle.push_back(Memory(static_cast<std::byte*>(operator new(size, kCacheLine))));
    prefer_huge_pages({idle.back().get(), size});
    allocated_ += size;
  }
  Buffer buffer(idle.back().release(), {.pool = this, .size = size});
  idle.pop_back();
  return buffer;
}

void BufferPool::free_idle() {
  const MutexLock lock(mutex_);
  free_idle_down_to(0);
}

void BufferPool::keep(std::byte* memory, std::size_t size) {
  const MutexLock lock(mutex_);
  idle_[size].push_back(Memory(memory));
}

void BufferPool::free_idle_down_to(std::uint64_t bytes) {
  for (auto& [size, idle] : idle_) {
    for (; allocated_ > bytes && !idle.empty(); allocated_ -= size) idle.pop_back();
  }
}

}  // namespace blazarr
