// Each I/O thread that joins a loop wakes the next, so a loop gets threads only while it has work.
#include "runtime/io_threads.h"

#include <algorithm>
#include <ranges>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "os/fork.h"
#include "os/thread.h"
#include "runtime/budget.h"
#include "runtime/loop.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

constexpr std::chrono::seconds kIdleLifetime{10};

// In the whole process. A loop's owner works too, so no loop depends on getting one.
constexpr int kMostThreads = 1024;

// While some threads work on what they have fetched, the others keep the requests in flight.
int helpers_for(int io_concurrency) {
  return io_concurrency + std::min(io_concurrency, std::max(setting::threads(), 16)) - 1;
}

bool wants_helper(const Loop& loop) {
  return loop.has_work() && loop.helpers < helpers_for(loop.io_concurrency()) &&
         loop.io_group()->helpers < loop.io_group()->most_helpers;
}

// Dozens of threads would otherwise each keep the scratch memory of their largest item.
bool run_item(Loop& loop) {
  const bool ran = loop.run_next();
  trim_scratch();
  return ran;
}

class IoThreadPool {
 public:
  // The owner repeats the offer with each item, since the budget may now allow another thread.
  void offer(Loop& loop) {
    const MutexLock lock(mutex_);
    if (std::ranges::find(offered_, &loop) == offered_.end()) offered_.push_back(&loop);
    wake_thread();
  }

  // Returns once no other thread is in `loop`.
  void withdraw(Loop& loop) {
    const MutexLock lock(mutex_);
    std::erase(offered_, &loop);
    const trace::Span span(trace::Stage::kWait);
    while (!left_.wait_for(mutex_, kCheckpointInterval, [&] { return loop.helpers == 0; })) {
      const MutexUnlock unlocked(mutex_);
      loop.poll();
    }
  }

 private:
  void wake_thread() REQUIRES(mutex_) {
    if (is_waking_ ||
        std::ranges::none_of(offered_, [](Loop* loop) { return wants_helper(*loop); })) {
      return;
    }
    if (idle_ == 0) {
      if (threads_ == kMostThreads || !start_thread("blazarr-io", [this] { work(); })) return;
      ++threads_;
    }
    is_waking_ = true;
    wake_up_.notify_one();
  }

  void work() {
    const MutexLock lock(mutex_);
    while (true) {
      ++idle_;
      const bool woken =
          wake_up_.wait_for(mutex_, kIdleLifetime, [&]() REQUIRES(mutex_) { return is_waking_; });
      --idle_;
      if (!woken) break;
      is_waking_ = false;
      while (help_with_one()) {
      }
    }
    --threads_;
  }

  // Works on an offered loop until it runs out. The latest loop comes first, so that work that has
  // begun is finished.
  bool help_with_one() REQUIRES(mutex_) {
    for (Loop* loop : offered_ | std::views::reverse) {
      if (!wants_helper(*loop)) continue;
      std::optional reservation = Reservation::try_for(loop->bytes_per_thread());
      if (!reservation) continue;
      ++loop->helpers;
      ++loop->io_group()->helpers;
      wake_thread();
      {
        const MutexUnlock unlocked(mutex_);
        while (run_item(*loop)) {
        }
        reservation.reset();
      }
      --loop->io_group()->helpers;
      if (--loop->helpers == 0) left_.notify_all();
      return true;
    }
    return false;
  }

  Mutex mutex_;
  CondVar wake_up_;
  CondVar left_;
  std::vector<Loop*> offered_ GUARDED_BY(mutex_);
  int threads_ GUARDED_BY(mutex_) = 0;
  int idle_ GUARDED_BY(mutex_) = 0;
  // Whether a thread has been woken or started, and has yet to search for work.
  bool is_waking_ GUARDED_BY(mutex_) = false;
};

}  // namespace

IoThreadGroup::IoThreadGroup(int io_concurrency)
    : most_helpers(helpers_for(io_concurrency)), cpu_turns(setting::threads()) {}

void run_on_io_threads(std::int64_t count, const ParallelOptions& options, Loop::Body body) {
  auto& pool = per_process<IoThreadPool>();
  const std::thread::id owner = std::this_thread::get_id();
  // The owner claims an item before any I/O thread does. So a store that cannot serve requests
  // while this thread is blocked gets the chance to throw.
  const auto offer_and_run = [&](std::int64_t begin, std::int64_t end) {
    if (end < count && std::this_thread::get_id() == owner) pool.offer(*Loop::current());
    body(begin, end);
  };
  IoThreadGroup io_group(options.io_concurrency);
  Loop loop(count,
            {.bytes_per_thread = options.bytes_per_thread,
             .calling_thread_only = options.calling_thread_only,
             .io_concurrency = options.io_concurrency,
             .has_own_io_threads = options.has_own_io_threads},
            offer_and_run, &io_group);
  while (run_item(loop)) {
  }
  if (count > 1) pool.withdraw(loop);
  loop.rethrow_failure();
}

}  // namespace blazarr
