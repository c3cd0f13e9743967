// A counting semaphore whose waits can be cancelled.
#pragma once

#include "runtime/parallel.h"

namespace blazarr {

// Use it with `std::lock_guard`. It admits `places` threads, and those that wait run checkpoints.
class Semaphore {
 public:
  explicit Semaphore(int places) : free_(places) {}

  void lock() {
    const MutexLock lock(mutex_);
    wait_with_checkpoints(freed_, mutex_, [&]() REQUIRES(mutex_) { return free_ > 0; });
    --free_;
  }

  void unlock() {
    const MutexLock lock(mutex_);
    ++free_;
    freed_.notify_one();
  }

 private:
  Mutex mutex_;
  CondVar freed_;
  int free_ GUARDED_BY(mutex_);
};

}  // namespace blazarr
