// One parallel loop, as the threads that work on it see it. The thread that started the loop is its
// owner, and the others are its helpers.
#pragma once

#include <atomic>
#include <exception>

#include "runtime/parallel.h"

namespace blazarr {

class Loop {
 public:
  using Body = FunctionRef<void(std::int64_t, std::int64_t)>;

  // The new loop is nested in the one that this thread is working on, if any. `io_group` is used
  // only if this thread is not in a group already, or the loop has its own threads.
  Loop(std::int64_t count, const ParallelOptions& options, Body body,
       IoThreadGroup* io_group = nullptr);

  // The loop whose body this thread is in, or null.
  static Loop* current();

  // Claims a range and runs the body on it. An exception is kept for `rethrow_failure`. Returns
  // false if no range was left.
  bool run_next() noexcept;
  // Runs a checkpoint on the loop's behalf. An exception is kept for `rethrow_failure`.
  void poll() noexcept;
  void rethrow_failure() const;
  // Throws if this loop or one around it has failed or is cancelled.
  void throw_if_stopped() const;

  bool has_work() const;
  // How many more threads would each find something to claim.
  std::int64_t claims_left() const;
  bool is_shareable() const { return shareable_; }
  bool is_inside(const Loop& outer) const;
  std::uint64_t bytes_per_thread() const { return options_.bytes_per_thread; }
  int io_concurrency() const { return options_.io_concurrency; }
  IoThreadGroup* io_group() const { return io_group_; }

  // Whether the system calls of this loop, and of those in the same outermost loop, often sleep.
  bool blocks() const {
    return outermost_->sleep_score_.load(std::memory_order_relaxed) > kSleepScore;
  }
  void note_call(bool slept);

  // How many helpers are in this loop. It changes under the mutex of their pool.
  std::atomic<int> helpers = 0;

 private:
  // What a call that sleeps adds to the score. Any other call takes 1 off.
  static constexpr int kSleepScore = 6;

  std::int64_t min_grain() const { return options_.may_block && blocks() ? 1 : options_.min_grain; }
  void fail() noexcept;

  Body body_;
  std::int64_t count_;
  ParallelOptions options_;
  Loop* outer_;
  Loop* outermost_;
  IoThreadGroup* io_group_;
  const std::atomic<bool>* cancelled_;
  bool shareable_;
  std::atomic<bool> failed_ = false;
  std::atomic<int> sleep_score_ = 0;
  std::exception_ptr failure_;
  alignas(64) std::atomic<std::int64_t> next_ = 0;
};

// Tells the CPU pool that this thread begins (1) or ends (-1) a wait, so that another may work.
void count_blocked_thread(int change);

// While it lives, checkpoints in this thread's work throw `CancelledError` once `flag` is set.
class CancellationScope {
 public:
  explicit CancellationScope(const std::atomic<bool>& flag);
  CancellationScope(const CancellationScope&) = delete;
  CancellationScope& operator=(const CancellationScope&) = delete;
  ~CancellationScope();

 private:
  const std::atomic<bool>* outer_;
};

}  // namespace blazarr
