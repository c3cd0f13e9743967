#include "runtime/background.h"

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>
#include <system_error>
#include <utility>

#include "base/handles.h"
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
    std::unique_lock lock(mutex_);
    done_ = true;
    const std::vector callbacks = std::move(callbacks_);
    lock.unlock();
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
    std::unique_lock lock(mutex_);
    return ended_.wait_for(lock, timeout, [&] { return done_.load(); });
  }

  void rethrow_failure() const {
    if (!done_) throw CancelledError("this work belongs to the process that forked this one");
    if (failure_) std::rethrow_exception(failure_);
  }

  void on_done(std::function<void()> callback) {
    if (!inherited()) {
      const std::lock_guard lock(mutex_);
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
  std::atomic<bool> done_ = false;
  std::exception_ptr failure_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::vector<std::function<void()>> callbacks_;
};

namespace {

constinit thread_local bool is_background = false;

bool conflict(const Footprint& a, const Footprint& b) {
  const auto meet = [](Footprint::Interval x, Footprint::Interval y) {
    return x.first <= y.last && y.first <= x.last;
  };
  return (a.changes || b.changes) && !a.resource.empty() && a.resource == b.resource &&
         std::ranges::equal(a.box, b.box, meet);
}

class Background {
 public:
  struct Task {
    std::shared_ptr<Future::State> state;
    Footprint footprint;

    int most_at_once() const { return std::max(setting::threads(), footprint.io_concurrency); }
  };

  void submit(Task task) {
    const std::lock_guard lock(mutex_);
    if (std::ssize(queue_) >= idle_ && started_ < task.most_at_once()) {
      if (start_thread("blazarr-async", [this] { work(); })) ++started_;
      if (started_ == 0) throw std::system_error(EAGAIN, std::generic_category(), "no thread");
    }
    queue_.push_back(std::move(task));
    submitted_.notify_one();
  }

 private:
  bool may_take() const {
    return !queue_.empty() && std::ssize(taken_) < queue_.front().most_at_once();
  }

  [[noreturn]] void work() {
    is_background = true;
    std::unique_lock lock(mutex_);
    while (true) {
      ++idle_;
      submitted_.wait(lock, [&] { return may_take(); });
      --idle_;
      const auto task = queue_.begin();
      taken_.splice(taken_.end(), queue_, task);
      if (may_take()) submitted_.notify_one();
      // All earlier work has ended or been taken.
      ended_.wait(lock, [&] {
        return std::none_of(taken_.begin(), task, [&](const Task& earlier) {
          return !earlier.state->done() && conflict(earlier.footprint, task->footprint);
        });
      });
      lock.unlock();
      task->state->run();
      lock.lock();
      std::list<Task> finished;
      finished.splice(finished.end(), taken_, task);
      ended_.notify_all();
      // Its failure may be a Python object, whose release must not happen under our lock.
      lock.unlock();
      finished.clear();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable submitted_;
  std::condition_variable ended_;
  std::list<Task> queue_;
  std::list<Task> taken_;
  int started_ = 0;
  int idle_ = 0;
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
  if (!start_thread("blazarr-loader", [task] { task->run(); })) {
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
