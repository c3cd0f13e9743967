// Reads a padded reader's next items in the background.
#pragma once

#include "padded/item_reader.h"

namespace blazarr {

// Reads ahead of a caller whose indices go up by one, or by any steady step. Thread-safe.
class Prefetcher {
 public:
  Prefetcher(std::shared_ptr<const ItemReader> items, int depth);
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  // Cancels, and does not wait: this may run on the very thread that it would wait for.
  ~Prefetcher();

  // Each item that was read ahead is given out once.
  PaddedItem read(std::int64_t index);
  // Drops what was read ahead.
  void forget();

 private:
  class Job;
  using Jobs = std::map<std::int64_t, std::unique_ptr<Job>>;

  Jobs take_all();
  // Records `index`, and returns the step to the next one, or zero if there is no pattern.
  std::int64_t step_after(std::int64_t index);

  std::shared_ptr<const ItemReader> items_;
  int depth_;
  // A `LeafLock` on `this` guards these three.
  Jobs jobs_;
  std::int64_t last_index_ = -1;
  std::int64_t last_step_ = 0;
};

// Waits for all reading ahead in this process, and lets no more begin. It is called at exit.
void finish_prefetching();

}  // namespace blazarr
