// Device memory, pinned host memory, and the budget for them. Allocating either kind stalls a GPU,
// so blocks are kept for reuse.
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

// The most device memory that one batch of chunks takes, and how much of that may be staged: copied
// through pinned memory.
std::size_t batch_bytes();
std::size_t staging_bytes();

// One call's share of a device's budget. A call that holds no reservation is never refused, so no
// call waits for another. Thread-safe.
class BudgetShare {
 public:
  struct Return {
    std::size_t bytes = 0;

    void operator()(BudgetShare* share) const { share->give_back(bytes); }
  };
  using Reservation = std::unique_ptr<BudgetShare, Return>;

  explicit BudgetShare(int device) : device_(device) {}

  // Null if the budget is used up.
  Reservation try_take(std::size_t bytes);
  Reservation take(std::size_t bytes);

 private:
  void give_back(std::size_t bytes);

  int device_;
  Mutex mutex_;
  CondVar returned_;
  int reservations_ GUARDED_BY(mutex_) = 0;
};

}  // namespace blazarr::device
