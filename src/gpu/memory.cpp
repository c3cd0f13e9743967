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

// The batches in flight on one device: as many as CUDA has hardware queues for.
constexpr std::size_t kBatches = 8;

// How much batches may reserve. It is under the setting, since `size_class` adds up to a quarter.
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

std::byte* new_block(int device, Memory memory, std::size_t size) {
  if (std::byte* const block = backend().allocate(device, memory, size)) return block;
  free_idle_blocks();
  if (std::byte* const block = backend().allocate(device, memory, size)) return block;
  throw OutOfMemory(device, memory, size);
}

class Pool {
 public:
  // Takes an idle block, or allocates one. A block that is not counted joins the count only when it
  // comes back.
  Block take(int device, Memory memory, std::size_t size, bool is_counted) {
    size = size_class(size);
    const std::size_t counted = is_counted ? size : 0;
    const MutexLock lock(mutex_);
    Blocks& blocks = blocks_[{device, memory}];
    blocks.allocated += counted;
    std::byte* block = nullptr;
    if (const auto idle = blocks.idle.extract(size)) {
      blocks.allocated -= size;
      block = idle.mapped();
    } else {
      if (is_counted) trim(device, memory, limit(memory));
      try {
        const MutexUnlock unlocked(mutex_);
        block = new_block(device, memory, size);
      } catch (...) {
        blocks.allocated -= counted;
        throw;
      }
    }
    if (!is_counted) blocks.uncounted.insert(block);
    return {block, {device, memory, size, fork_generation()}};
  }

  void keep(int device, Memory memory, std::size_t size, std::byte* block) {
    const MutexLock lock(mutex_);
    Blocks& blocks = blocks_[{device, memory}];
    if (blocks.uncounted.erase(block) > 0) blocks.allocated += size;
    blocks.idle.emplace(size, block);
    trim(device, memory, limit(memory));
  }

  void free_idle() {
    const MutexLock lock(mutex_);
    for (const auto& [place, blocks] : blocks_) trim(place.first, place.second, 0);
  }

  bool reserve(int device, std::size_t bytes, bool may_exceed_budget) {
    const MutexLock lock(mutex_);
    if (!may_exceed_budget && reserved_[device] + bytes > budget()) return false;
    reserved_[device] += bytes;
    return true;
  }

  void release(int device, std::size_t bytes) {
    const MutexLock lock(mutex_);
    reserved_[device] -= bytes;
  }

 private:
  struct Blocks {
    // The bytes in idle blocks and in the working blocks of queues.
    std::size_t allocated = 0;
    std::multimap<std::size_t, std::byte*> idle;
    std::set<std::byte*> uncounted;
  };

  static std::size_t limit(Memory memory) {
    return setting::gpu_memory() / (memory == Memory::kPinned ? 4 : 1);
  }

  // This frees under the lock, so that no thread allocates the space before it is really free.
  void trim(int device, Memory memory, std::size_t most) REQUIRES(mutex_) {
    Blocks& blocks = blocks_[{device, memory}];
    while (blocks.allocated > most && !blocks.idle.empty()) {
      const auto largest = blocks.idle.extract(std::prev(blocks.idle.end()));
      blocks.allocated -= largest.key();
      backend().free(device, memory, largest.mapped());
    }
  }

  Mutex mutex_;
  std::map<std::pair<int, Memory>, Blocks> blocks_ GUARDED_BY(mutex_);
  std::map<int, std::size_t> reserved_ GUARDED_BY(mutex_);
};

}  // namespace

void FreeBlock::operator()(std::byte* block) const {
  if (generation != fork_generation()) return;
  per_process<Pool>().keep(device, memory, size, block);
}

Block allocate(int device, std::size_t size) {
  return per_process<Pool>().take(device, Memory::kDevice, size, /*is_counted=*/false);
}

Block take_working_block(int device, Memory memory, std::size_t size) {
  return per_process<Pool>().take(device, memory, size, /*is_counted=*/true);
}

void free_idle_blocks() { per_process<Pool>().free_idle(); }

std::size_t batch_bytes() { return budget() / kBatches; }

// The rest is for decoded chunks, and for scratch memory of up to three times their size (zstd).
std::size_t staging_bytes() { return batch_bytes() / 6; }

BudgetShare::Reservation BudgetShare::try_take(std::size_t bytes) {
  const MutexLock lock(mutex_);
  if (!per_process<Pool>().reserve(device_, bytes, reservations_ == 0)) return nullptr;
  ++reservations_;
  return {this, {bytes}};
}

BudgetShare::Reservation BudgetShare::take(std::size_t bytes) {
  while (true) {
    if (Reservation reservation = try_take(bytes)) return reservation;
    checkpoint();
    const MutexLock lock(mutex_);
    if (reservations_ == 0) continue;
    returned_.wait_until(mutex_, CondVar::Clock::now() + kCheckpointInterval);
  }
}

void BudgetShare::give_back(std::size_t bytes) {
  const MutexLock lock(mutex_);
  per_process<Pool>().release(device_, bytes);
  --reservations_;
  returned_.notify_all();
}

}  // namespace blazarr::device
