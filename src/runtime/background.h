// Runs calls while their caller goes on. Each acts as a caller, and shares the pool of workers.
#pragma once

#include <functional>

#include "blazarr/runtime.h"

namespace blazarr {

// Work starts in the order that it was given, as many at once as the `threads` setting.
Future run_in_background(std::function<void()> work);

// For work that runs a user's code, which may itself wait for background work.
Future run_on_new_thread(std::function<void()> work);

}  // namespace blazarr
