#include "runtime/background.h"

#include <algorithm>
#include <list>
#include <system_error>
#include <utility>

#include "base/handles.h"
#include "base/mutex.h"
#include "blazarr/errors.h"
#include "os/fork.h"
#include "os/thread.h"
#include "runtime/loop.h"
#include "runtime/settings.h"

namespace blazarr {

class Future::State {
 public:
  explicit State(std::function<void()> work) : work_(std::move(work)) {}

  // Only the first call does anything.
  void run() {
    if (started_.exchange(true)) return;
    try {
      if (cancelled_) throw CancelledError("cancelled");
      const CancellationScope scope(cancelled_);
      work_();
    } catch (...) {
      failure_ = std::current_exception();
    }
    work_ = nullptr;
    std::vector<std::function<void()>> callbacks;
    {
      const MutexLock lock(mutex_);
      done_ = true;
      callbacks.swap(callbacks_);
    }
    ended_.notify_all();
    for (const auto& callback : callbacks) callback();
  }

  void cancel() {
    cancelled_ = true;
    if (!inherited()) run();
  }

  bool done() const { return done_ || inherited(); }

  bool wait_for(std::chrono::nanoseconds timeout) {
    if (done()) return true;
    const MutexLock lock(mutex_);
    return ended_.wait_for(mutex_, timeout, [&] { return done_.load(); });
  }

  void rethrow_failure() const {
    if (!done_) throw CancelledError("this work belongs to the process that forked this one");
    if (failure_) std::rethrow_exception(failure_);
  }

  void on_done(std::function<void()> callback) {
    if (!inherited()) {
      const MutexLock lock(mutex_);
      if (!done_) {
        callbacks_.push_back(std::move(callback));
        return;
      }
    }
    callback();
  }

 private:
  bool inherited() const { return generation_ != fork_generation(); }

  std::function<void()> work_;
  std::uint64_t generation_ = fork_generation();
  std::atomic<bool> started_ = false;
  std::atomic<bool> cancelled_ = false;
  // Set under the mutex, after `failure_`. Both are then read without the mutex.
  std::atomic<bool> done_ = false;
  std::exception_ptr failure_;
  Mutex mutex_;
  CondVar ended_;
  std::vector<std::function<void()>> callbacks_ GUARDED_BY(mutex_);
};

namespace {

constinit thread_local bool is_background = false;

bool conflict(const Footprint& a, const Footprint& b) {
  const auto overlap = [](Footprint::Interval x, Footprint::Interval y) {
    return x.first <= y.last && y.first <= x.last;
  };
  return (a.changes || b.changes) && !a.resource.empty() && a.resource == b.resource &&
         std::ranges::equal(a.box, b.box, overlap);
}

class Background {
 public:
  struct Task {
    std::shared_ptr<Future::State> state;
    Footprint footprint;

    int most_at_once() const { return std::max(setting::threads(), footprint.io_concurrency); }
  };

  void submit(Task task) {
    const MutexLock lock(mutex_);
    if (std::ssize(queue_) >= idle_threads_ && threads_ < task.most_at_once()) {
      if (start_thread("blazarr-async", [this] { work(); })) ++threads_;
      if (threads_ == 0) throw std::system_error(EAGAIN, std::generic_category(), "no thread");
    }
    queue_.push_back(std::move(task));
    submitted_.notify_one();
  }

 private:
  bool may_take() const REQUIRES(mutex_) {
    return !queue_.empty() && std::ssize(taken_) < queue_.front().most_at_once();
  }

  // Tasks are taken in order, so every earlier task has ended or is before `task` in `taken_`.
  bool must_wait(std::list<Task>::iterator task) REQUIRES(mutex_) {
    return std::any_of(taken_.begin(), task, [&](const Task& earlier) {
      return !earlier.state->done() && conflict(earlier.footprint, task->footprint);
    });
  }

  [[noreturn]] void work() {
    is_background = true;
    const MutexLock lock(mutex_);
    while (true) {
      ++idle_threads_;
      while (!may_take()) submitted_.wait(mutex_);
      --idle_threads_;
      const auto task = queue_.begin();
      taken_.splice(taken_.end(), queue_, task);
      if (may_take()) submitted_.notify_one();
      while (must_wait(task)) ended_.wait(mutex_);
      {
        const MutexUnlock unlocked(mutex_);
        task->state->run();
      }
      std::list<Task> finished;
      finished.splice(finished.end(), taken_, task);
      ended_.notify_all();
      // The task's failure may be a Python object, which must not be released under our lock.
      const MutexUnlock unlocked(mutex_);
      finished.clear();
    }
  }

  Mutex mutex_;
  CondVar submitted_;
  CondVar ended_;
  std::list<Task> queue_ GUARDED_BY(mutex_);
  std::list<Task> taken_ GUARDED_BY(mutex_);
  int threads_ GUARDED_BY(mutex_) = 0;
  int idle_threads_ GUARDED_BY(mutex_) = 0;
};

}  // namespace

Future run_in_background(std::function<void()> work, Footprint footprint) {
  auto state = std::make_shared<Future::State>(std::move(work));
  per_process<Background>().submit({.state = state, .footprint = std::move(footprint)});
  return handle_to<Future>(std::move(state));
}

bool is_background_thread() { return is_background; }

Future run_on_new_thread(std::function<void()> work) {
  auto task = std::make_shared<Future::State>(std::move(work));
  if (!start_thread("blazarr-task", [task] { task->run(); })) {
    per_process<Background>().submit({.state = task, .footprint = {}});
  }
  return handle_to<Future>(std::move(task));
}

void Future::get() const {
  while (!state_->wait_for(kCheckpointInterval)) checkpoint();
  state_->rethrow_failure();
}

bool Future::wait_for(std::chrono::nanoseconds timeout) const {
  for (; timeout > kCheckpointInterval; timeout -= kCheckpointInterval) {
    if (state_->wait_for(kCheckpointInterval)) return true;
    checkpoint();
  }
  return state_->wait_for(timeout);
}

bool Future::done() const { return state_->done(); }

void Future::cancel() const { state_->cancel(); }

void Future::on_done(std::function<void()> callback) const { state_->on_done(std::move(callback)); }

}  // namespace blazarr
