#include "runtime/interrupts.h"

#include <atomic>
#include <ctime>
#include <utility>

#include "blazarr/runtime.h"
#include "os/fork.h"

namespace blazarr {
namespace {

constexpr std::int64_t kPollNanoseconds = 50'000'000;

constinit thread_local Interruptible* innermost = nullptr;
constinit thread_local bool handling = false;
constinit thread_local bool handler_has_called = false;

struct Handlers {
  // How many threads are in a handler that has called the library.
  std::atomic<int> with_calls = 0;
};

class HandlerScope {
 public:
  HandlerScope() : is_nested_(std::exchange(handling, true)) {}
  HandlerScope(const HandlerScope&) = delete;
  HandlerScope& operator=(const HandlerScope&) = delete;
  ~HandlerScope() {
    handling = is_nested_;
    if (!is_nested_ && std::exchange(handler_has_called, false))
      --per_process<Handlers>().with_calls;
  }

 private:
  bool is_nested_;
};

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
      outer_(std::exchange(innermost, this)) {
  if (handling && !std::exchange(handler_has_called, true)) ++per_process<Handlers>().with_calls;
}

Interruptible::~Interruptible() { innermost = outer_; }

void Interruptible::poll_if_due() {
  Interruptible* const scope = innermost;
  if (scope == nullptr) return;
  const std::int64_t now = coarse_nanoseconds();
  if (now < scope->due_nanoseconds_) return;
  scope->due_nanoseconds_ = now + kPollNanoseconds;
  const HandlerScope inside;
  scope->poll_();
}

bool is_handling_interrupt() { return handling; }

bool is_call_interrupted() { return per_process<Handlers>().with_calls > 0; }

}  // namespace blazarr
