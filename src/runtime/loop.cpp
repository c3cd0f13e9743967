#include "runtime/loop.h"

#include <algorithm>
#include <utility>

#include "blazarr/errors.h"
#include "blazarr/runtime.h"
#include "runtime/io_threads.h"
#include "runtime/settings.h"
#include "runtime/trace.h"

namespace blazarr {
namespace {

// Unwinds a thread whose loop has already failed. The first failure is the one that is reported.
struct Abandoned : std::exception {};

struct ThreadState {
  Loop* loop = nullptr;
  // Null during a `CpuTurn`, so that code inside a turn never waits for a second turn.
  IoThreadGroup* io_group = nullptr;
  const std::atomic<bool>* cancelled = nullptr;
};

constinit thread_local ThreadState this_thread;

void check_not_cancelled(const std::atomic<bool>* flag) {
  if (flag != nullptr && flag->load(std::memory_order_relaxed)) throw CancelledError("cancelled");
}

}  // namespace

Loop::Loop(std::int64_t count, const ParallelOptions& options, Body body, IoThreadGroup* io_group)
    : body_(body),
      count_(count),
      options_(options),
      outer_(this_thread.loop),
      outermost_(outer_ != nullptr ? outer_->outermost_ : this),
      io_group_(this_thread.io_group != nullptr && !options.has_own_io_threads
                    ? this_thread.io_group
                    : io_group),
      cancelled_(outer_ != nullptr ? outer_->cancelled_ : this_thread.cancelled),
      shareable_(!options.calling_thread_only && (outer_ == nullptr || outer_->shareable_)) {}

Loop* Loop::current() { return this_thread.loop; }

bool Loop::run_next() noexcept {
  if (!has_work()) return false;
  // Long ranges keep threads in different folders and pages. Short ones at the end balance load.
  const std::int64_t claimed = next_.load(std::memory_order_relaxed);
  std::int64_t grain =
      std::min((count_ - claimed) / (4 * std::int64_t{setting::threads()}), options_.max_grain);
  if (options_.may_block) grain = blocks() ? 1 : std::min(grain, claimed + 2);
  grain = std::max(grain, min_grain());
  const std::int64_t begin = next_.fetch_add(grain, std::memory_order_relaxed);
  if (begin >= count_) return false;
  Loop* const loop_before = std::exchange(this_thread.loop, this);
  IoThreadGroup* const io_group_before = std::exchange(this_thread.io_group, io_group_);
  try {
    checkpoint();
    body_(begin, std::min(begin + grain, count_));
  } catch (...) {
    fail();
  }
  this_thread.loop = loop_before;
  this_thread.io_group = io_group_before;
  return true;
}

// Threads may overwrite each other's changes, which costs the estimate little.
void Loop::note_call(bool slept) {
  const int before = outermost_->sleep_score_.load(std::memory_order_relaxed);
  const int after = std::clamp(before + (slept ? kSleepScore : -1), 0, 8 * kSleepScore);
  if (after != before) outermost_->sleep_score_.store(after, std::memory_order_relaxed);
}

void Loop::poll() noexcept {
  try {
    if (!failed_) checkpoint();
  } catch (...) {
    fail();
  }
}

void Loop::fail() noexcept {
  if (!failed_.exchange(true)) failure_ = std::current_exception();
}

void Loop::rethrow_failure() const {
  if (failure_) std::rethrow_exception(failure_);
}

void Loop::throw_if_stopped() const {
  for (const Loop* loop = this; loop != nullptr; loop = loop->outer_) {
    if (loop->failed_.load(std::memory_order_relaxed)) throw Abandoned();
  }
  check_not_cancelled(cancelled_);
}

bool Loop::has_work() const {
  return next_.load(std::memory_order_relaxed) < count_ && !failed_.load(std::memory_order_relaxed);
}

std::int64_t Loop::claims_left() const {
  const std::int64_t left = count_ - next_.load(std::memory_order_relaxed);
  return left > 0 && has_work() ? (left - 1) / min_grain() + 1 : 0;
}

bool Loop::is_inside(const Loop& outer) const {
  return outer_ != nullptr && (outer_ == &outer || outer_->is_inside(outer));
}

CancellationScope::CancellationScope(const std::atomic<bool>& flag)
    : outer_(std::exchange(this_thread.cancelled, &flag)) {}

CancellationScope::~CancellationScope() { this_thread.cancelled = outer_; }

CpuTurn::CpuTurn() : io_group_(this_thread.io_group) {
  if (io_group_ == nullptr) return;
  const trace::Span span(trace::Stage::kWait);
  io_group_->cpu_turns.lock();
  this_thread.io_group = nullptr;
}

CpuTurn::~CpuTurn() {
  if (io_group_ == nullptr) return;
  this_thread.io_group = io_group_;
  io_group_->cpu_turns.unlock();
}

void checkpoint() {
  const ThreadState& state = this_thread;
  if (state.loop != nullptr) {
    state.loop->throw_if_stopped();
  } else {
    check_not_cancelled(state.cancelled);
  }
  Interruptible::poll_if_due();
}

}  // namespace blazarr
