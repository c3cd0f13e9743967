#include <ctime>
#include <utility>

#include "blazarr/runtime.h"
#include "runtime/interrupts.h"

namespace blazarr {
namespace {

constexpr std::int64_t kPollNanoseconds = 50'000'000;

constinit thread_local Interruptible* innermost = nullptr;
constinit thread_local bool handling = false;

// Good to a few milliseconds, and several times cheaper than steady_clock.
std::int64_t coarse_nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

}  // namespace

Interruptible::Interruptible(std::function<void()> poll)
    : poll_(std::move(poll)),
      due_nanoseconds_(coarse_nanoseconds() + kPollNanoseconds),
      outer_(std::exchange(innermost, this)) {}

Interruptible::~Interruptible() { innermost = outer_; }

void Interruptible::poll_if_due() {
  Interruptible* const scope = innermost;
  if (scope == nullptr) return;
  const std::int64_t now = coarse_nanoseconds();
  if (now < scope->due_nanoseconds_) return;
  scope->due_nanoseconds_ = now + kPollNanoseconds;
  const bool before = std::exchange(handling, true);
  try {
    scope->poll_();
  } catch (...) {
    handling = before;
    throw;
  }
  handling = before;
}

bool is_handling_interrupt() { return handling; }

}  // namespace blazarr
