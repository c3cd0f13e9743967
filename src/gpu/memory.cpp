#include "gpu/memory.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "base/text.h"
#include "gpu/library.h"
#include "os/fork.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"

namespace blazarr::device {
namespace {

// Batches in flight on one device: as many as CUDA has hardware queues for.
constexpr std::size_t kBatches = 8;

// What batches may ask for, since rounding adds up to a quarter to each block.
std::size_t budget() { return setting::gpu_memory() / 5 * 4; }

std::size_t size_class(std::size_t size) {
  return round_up(std::max(size, kAllocationAlignment),
                  std::max(std::bit_floor(size) / 4, kAllocationAlignment));
}

class OutOfMemory final : public std::bad_alloc {
 public:
  OutOfMemory(int device, Memory memory, std::size_t size)
      // NOLINTNEXTLINE(bugprone-throw-keyword-missing): a string that copies without throwing
      : message_(fmt::format(
            "cannot allocate {} of {} cuda:{}: see the setting gpu_memory", format_size(size),
            memory == Memory::kPinned ? "pinned memory for" : "memory on", device)) {}

  const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;
};

class Pool {
 public:
  // Null if none is idle. The caller then allocates, and must `forget` the bytes if that fails.
  std::byte* reuse(int device, Memory memory, std::size_t size) {
    const MutexLock lock(mutex_);
    Stock& stock = stocks_[{device, memory}];
    if (const auto idle = stock.idle.extract(size)) return idle.mapped();
    stock.allocated += size;
    trim(device, memory, limit(memory));
    return nullptr;
  }

  // As `reuse`, for a block that is not counted until it comes back.
  std::byte* take_out(int device, Memory memory, std::size_t size) {
    const MutexLock lock(mutex_);
    Stock& stock = stocks_[{device, memory}];
    const auto idle = stock.idle.extract(size);
    if (!idle) return nullptr;
    stock.allocated -= size;
    return idle.mapped();
  }

  void mark_uncounted(int device, Memory memory, std::byte* block) {
    const MutexLock lock(mutex_);
    stocks_[{device, memory}].uncounted.insert(block);
  }

  void forget(int device, Memory memory, std::size_t size) {
    const MutexLock lock(mutex_);
    stocks_[{device, memory}].allocated -= size;
  }

  void keep(int device, Memory memory, std::size_t size, std::byte* block) {
    const MutexLock lock(mutex_);
    Stock& stock = stocks_[{device, memory}];
    if (stock.uncounted.erase(block) > 0) stock.allocated += size;
    stock.idle.emplace(size, block);
    trim(device, memory, limit(memory));
  }

  void free_idle() {
    const MutexLock lock(mutex_);
    for (const auto& [place, stock] : stocks_) trim(place.first, place.second, 0);
  }

  bool grant(int device, std::size_t bytes, bool regardless) {
    const MutexLock lock(mutex_);
    if (!regardless && granted_[device] + bytes > budget()) return false;
    granted_[device] += bytes;
    return true;
  }

  void revoke(int device, std::size_t bytes) {
    const MutexLock lock(mutex_);
    granted_[device] -= bytes;
  }

 private:
  struct Stock {
    // Of the blocks that are idle, or that queues are working in.
    std::size_t allocated = 0;
    std::multimap<std::size_t, std::byte*> idle;
    std::set<std::byte*> uncounted;
  };

  static std::size_t limit(Memory memory) {
    return setting::gpu_memory() / (memory == Memory::kPinned ? 4 : 1);
  }

  // Frees under the lock: no other thread may allocate the room before it is really there.
  void trim(int device, Memory memory, std::size_t most) REQUIRES(mutex_) {
    Stock& stock = stocks_[{device, memory}];
    while (stock.allocated > most && !stock.idle.empty()) {
      const auto largest = stock.idle.extract(std::prev(stock.idle.end()));
      stock.allocated -= largest.key();
      backend().free(device, memory, largest.mapped());
    }
  }

  Mutex mutex_;
  std::map<std::pair<int, Memory>, Stock> stocks_ GUARDED_BY(mutex_);
  std::map<int, std::size_t> granted_ GUARDED_BY(mutex_);
};

std::byte* new_block(int device, Memory memory, std::size_t size) {
  if (std::byte* const block = backend().allocate(device, memory, size)) return block;
  free_idle_blocks();
  if (std::byte* const block = backend().allocate(device, memory, size)) return block;
  throw OutOfMemory(device, memory, size);
}

}  // namespace

void FreeBlock::operator()(std::byte* block) const {
  if (generation != fork_generation()) return;
  per_process<Pool>().keep(device, memory, size, block);
}

Block allocate(int device, std::size_t size) {
  const Memory memory = Memory::kDevice;
  size = size_class(size);
  Pool& pool = per_process<Pool>();
  std::byte* block = pool.take_out(device, memory, size);
  if (block == nullptr) block = new_block(device, memory, size);
  pool.mark_uncounted(device, memory, block);
  return {block, {device, memory, size, fork_generation()}};
}

Block take_working_block(int device, Memory memory, std::size_t size) {
  size = size_class(size);
  Pool& pool = per_process<Pool>();
  std::byte* block = pool.reuse(device, memory, size);
  try {
    if (block == nullptr) block = new_block(device, memory, size);
  } catch (...) {
    pool.forget(device, memory, size);
    throw;
  }
  return {block, {device, memory, size, fork_generation()}};
}

void free_idle_blocks() { per_process<Pool>().free_idle(); }

std::size_t batch_bytes() { return budget() / kBatches; }

// The rest is for decoded chunks and for scratch memory, of which zstd takes three times as much.
std::size_t staging_bytes() { return batch_bytes() / 6; }

Allowance::Grant Allowance::try_take(std::size_t bytes) {
  const MutexLock lock(mutex_);
  if (!per_process<Pool>().grant(device_, bytes, grants_ == 0)) return nullptr;
  ++grants_;
  return {this, {bytes}};
}

Allowance::Grant Allowance::take(std::size_t bytes) {
  while (true) {
    if (Grant grant = try_take(bytes)) return grant;
    checkpoint();
    const MutexLock lock(mutex_);
    if (grants_ > 0) returned_.wait_until(mutex_, CondVar::Clock::now() + kCheckpointInterval);
  }
}

void Allowance::give_back(std::size_t bytes) {
  const MutexLock lock(mutex_);
  per_process<Pool>().revoke(device_, bytes);
  --grants_;
  returned_.notify_all();
}

}  // namespace blazarr::device
