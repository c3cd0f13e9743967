// Spreads a loop over the shared pool. The calling thread works too, and loops may nest.
#pragma once

#include <chrono>
#include <cstdint>

#include "base/function_ref.h"
#include "base/mutex.h"
#include "blazarr/runtime.h"

namespace blazarr {

struct IoThreadGroup;

struct ParallelOptions {
  // A grain is the range of items that a thread claims at once, and this is its largest size.
  // Claims are made in order, so with a grain of 1 an item may wait for the one before it.
  std::int64_t max_grain = 1;
  // The fewest items that are worth giving to another thread.
  std::int64_t min_grain = 1;
  // Scratch memory that each thread needs. Threads join only as far as the budget allows.
  std::uint64_t bytes_per_thread = 0;
  // Keeps this loop, and all loops inside it, away from the CPU pool.
  bool calling_thread_only = false;
  // Whether items read files. Claims then start small, and stay so if the reads turn out to wait.
  bool may_block = false;
  // If positive, this is an I/O loop, whose body mostly waits, and this is the number of requests
  // to keep in flight. I/O threads then run it an item at a time, whatever the number of cores.
  int io_concurrency = 0;
  // Whether an I/O loop gets that many threads even if the I/O loop around it has used up its own.
  bool has_own_io_threads = false;
};

// Calls `body(begin, end)` on ranges that together cover [0, count). The first exception stops the
// loop, and is rethrown here once no thread is inside `body`.
void parallel_for(std::int64_t count, const ParallelOptions& options,
                  FunctionRef<void(std::int64_t, std::int64_t)> body);

// Held around CPU work in an I/O loop, so that no more of the loop's threads compute at once than
// the `threads` setting. Elsewhere it does nothing.
class CpuTurn {
 public:
  CpuTurn();
  CpuTurn(const CpuTurn&) = delete;
  CpuTurn& operator=(const CpuTurn&) = delete;
  ~CpuTurn();

 private:
  IoThreadGroup* io_group_;
};

// Whether a loop started now would find a thread to help it.
bool has_idle_threads();

// The longest that a thread blocks between two checkpoints.
inline constexpr std::chrono::milliseconds kCheckpointInterval{20};

// Waits until `ready()`, and runs checkpoints meanwhile with `mutex` released. Write the condition
// as `[&]() REQUIRES(mutex_) { ... }`.
template <class Ready>
void wait_with_checkpoints(CondVar& changed, Mutex& mutex, const Ready& ready) REQUIRES(mutex) {
  while (!changed.wait_for(mutex, kCheckpointInterval, ready)) {
    const MutexUnlock unlocked(mutex);
    checkpoint();
  }
}

}  // namespace blazarr
