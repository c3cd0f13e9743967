// Runs calls in the background. Each acts as an ordinary caller, and shares the pool of workers.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "blazarr/runtime.h"

namespace blazarr {

// What a piece of work touches: a box within a named resource.
struct Footprint {
  struct Interval {
    std::int64_t first;
    std::int64_t last;
  };

  // Empty for work that may run beside any other.
  std::string resource = {};
  std::vector<Interval> box = {};
  bool changes = false;
  // The `IoScheduler::requests_at_once()` of the store that holds the resource.
  int io_concurrency = 0;
};

// Work starts in the order that it was given. At most `max(threads, footprint.io_concurrency)`
// pieces run at once. If two footprints overlap and either one `changes`, the later work waits for
// the earlier.
Future run_in_background(std::function<void()> work, Footprint footprint = {});

// Whether this thread is one of those that run background work and its callbacks.
bool is_background_thread();

// Bypasses the queue. This is for a user's code, which may itself wait for background work.
Future run_on_new_thread(std::function<void()> work);

}  // namespace blazarr
