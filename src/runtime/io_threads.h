// The I/O threads, which run I/O loops: loops whose items mostly wait for a store. Their number
// follows the store's concurrency, whatever the number of cores.
#pragma once

#include "runtime/semaphore.h"

namespace blazarr {

// The threads of one I/O loop and of all loops inside it.
struct IoThreadGroup {
  explicit IoThreadGroup(int io_concurrency);

  int most_helpers;
  // Guarded by the mutex of the pool of I/O threads.
  int helpers = 0;
  Semaphore cpu_turns;
};

// Runs a `parallel_for` on this thread and on I/O threads.
void run_on_io_threads(std::int64_t count, const ParallelOptions& options,
                       FunctionRef<void(std::int64_t, std::int64_t)> body);

}  // namespace blazarr
