// Spreads a loop over the shared pool. The calling thread works too, and loops may nest.
#pragma once

#include <chrono>
#include <cstdint>

#include "base/function_ref.h"
#include "base/mutex.h"

namespace blazarr {

struct IoThreadGroup;

struct ParallelOptions {
  // The most items that a thread claims at once. Claims are made in order, so with a grain of 1 an
  // item may wait for the one before it.
  std::int64_t max_grain = 1;
  // The fewest items that are worth another thread's while.
  std::int64_t min_grain = 1;
  // Scratch memory that each thread needs. Threads join only as far as the budget allows.
  std::uint64_t bytes_per_thread = 0;
  // Keeps this loop, and all loops inside it, away from the CPU pool.
  bool calling_thread_only = false;
  // For a body that mostly waits, the number of waits to have under way: a store's `concurrency()`.
  // Threads of another pool then run it, an item at a time, whatever the number of cores.
  int io_concurrency = 0;
};

// Calls `body(begin, end)` on ranges that together cover [0, count). The first exception stops the
// loop, and is rethrown here once no thread is inside `body`.
void parallel_for(std::int64_t count, const ParallelOptions& options,
                  FunctionRef<void(std::int64_t, std::int64_t)> body);

// Held around CPU work in a loop that waits, so that no more of its threads compute at once than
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

// Throws if the call that this thread works on has failed elsewhere, or was cancelled or
// interrupted. Costs nanoseconds; anything that may take long calls it now and then.
void checkpoint();

// The longest that a thread blocks between two checkpoints.
inline constexpr std::chrono::milliseconds kCheckpointInterval{20};

// Waits until `ready()`, and runs checkpoints meanwhile, with `mutex` let go. Write the condition
// as `[&]() REQUIRES(mutex_) { ... }`.
template <class Ready>
void wait_with_checkpoints(CondVar& changed, Mutex& mutex, const Ready& ready) REQUIRES(mutex) {
  while (!changed.wait_for(mutex, kCheckpointInterval, ready)) {
    const MutexUnlock unlocked(mutex);
    checkpoint();
  }
}

}  // namespace blazarr
