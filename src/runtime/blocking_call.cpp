#include "runtime/blocking_call.h"

#include "os/thread.h"
#include "runtime/loop.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

// A call is slow if it takes this long, and a nanosecond more for each byte.
constexpr std::chrono::microseconds kSlowCall{200};
constexpr int kCallsToWatch = 8;

// A slow call may only have been preempted, and more threads would make that worse. Telling takes
// two more system calls, so a thread does that only for a few calls after a slow one.
constinit thread_local int calls_to_watch = 0;

}  // namespace

BlockingCall::BlockingCall(std::uint64_t bytes) : loop_(Loop::current()) {
  if (loop_ != nullptr &&
      (!loop_->is_shareable() || loop_->io_group() != nullptr || setting::limits_threads()))
    loop_ = nullptr;
  if (loop_ == nullptr) return;
  is_replaced_ = loop_->blocks();
  if (is_replaced_) count_blocked_thread(1);
  if (is_replaced_ || calls_to_watch > 0) sleeps_before_ = thread_sleeps();
  slow_from_ = std::chrono::steady_clock::now() + kSlowCall + std::chrono::nanoseconds(bytes);
}

BlockingCall::~BlockingCall() {
  if (loop_ == nullptr) return;
  const bool is_slow = std::chrono::steady_clock::now() > slow_from_;
  if (is_replaced_) count_blocked_thread(-1);
  if (sleeps_before_) loop_->note_call(is_slow && thread_sleeps() != *sleeps_before_);
  calls_to_watch = is_slow ? kCallsToWatch : std::max(calls_to_watch - 1, 0);
}

bool BlockingCall::is_expected() { return Loop::current() != nullptr && Loop::current()->blocks(); }

}  // namespace blazarr
