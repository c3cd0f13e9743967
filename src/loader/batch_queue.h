// Makes an epoch's batches on a thread of its own, a few before they are asked for.
#pragma once

#include "loader/order.h"
#include "os/fork.h"

namespace blazarr::loader {

class BatchQueue {
 public:
  // Starts on the batches from `first` up to `end`.
  BatchQueue(std::shared_ptr<const Tiling> tiling, std::int64_t epoch, std::int64_t first,
             std::int64_t end);
  BatchQueue(const BatchQueue&) = delete;
  BatchQueue& operator=(const BatchQueue&) = delete;
  // Cancels, and does not wait: the work may need a lock that this thread holds, such as Python's.
  ~BatchQueue() { producing_.cancel(); }

  // There must be a batch left. Those before a fault are given out before it is thrown.
  LoaderBatch take();

 private:
  class Shared;

  std::shared_ptr<Shared> shared_;
  Future producing_;
  std::uint64_t generation_ = fork_generation();
};

// Stops the work of all loaders in this process, and waits for that. It is called at exit.
void finish_loading();

}  // namespace blazarr::loader
