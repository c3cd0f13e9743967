// Device and pinned memory, and the budget for it. Allocating either stalls a GPU, so both are kept
// for reuse.
#pragma once

#include <memory>

#include "base/mutex.h"
#include "blazarr/common.h"
#include "engine/device.h"
#include "gpu/backend.h"

namespace blazarr::device {

// As `allocate`, for a queue's working memory. Only working and idle blocks count against the
// budget: if large results counted too, nothing could be kept for reuse while they live.
Block take_working_block(int device, Memory memory, std::size_t size);

void free_idle_blocks();

inline std::size_t round_up(std::size_t size, std::size_t unit) {
  return (size + unit - 1) / unit * unit;
}

// The most device memory that one batch of chunks takes, and the most of it that is staged.
std::size_t batch_bytes();
std::size_t staging_bytes();

// One call's part of a device's budget. A call that holds nothing is never refused, so that no call
// waits for another. Thread-safe.
class Allowance {
 public:
  struct Return {
    std::size_t bytes = 0;

    void operator()(Allowance* allowance) const { allowance->give_back(bytes); }
  };
  using Grant = std::unique_ptr<Allowance, Return>;

  explicit Allowance(int device) : device_(device) {}

  // Null if the budget has no room.
  Grant try_take(std::size_t bytes);
  Grant take(std::size_t bytes);

 private:
  void give_back(std::size_t bytes);

  int device_;
  Mutex mutex_;
  CondVar returned_;
  int grants_ GUARDED_BY(mutex_) = 0;
};

}  // namespace blazarr::device
