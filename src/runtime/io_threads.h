// Threads for loops that mostly wait. There are as many as the waits need, whatever the cores.
#pragma once

#include "runtime/semaphore.h"

namespace blazarr {

// The threads of one waiting loop and of all loops inside it.
struct IoThreadGroup {
  explicit IoThreadGroup(int io_concurrency);

  int most_helpers;
  // It changes under the lock of the waiters.
  int helpers = 0;
  Semaphore cpu_turns;
};

// `parallel_for`, on this thread and on waiters.
void run_on_io_threads(std::int64_t count, const ParallelOptions& options,
                       FunctionRef<void(std::int64_t, std::int64_t)> body);

}  // namespace blazarr
