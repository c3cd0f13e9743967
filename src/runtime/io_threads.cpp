// Each waiter that joins a loop calls the next, so a loop gets threads only while it has work left.
#include "runtime/io_threads.h"

#include <algorithm>
#include <ranges>
#include <thread>
#include <vector>

#include "os/fork.h"
#include "os/thread.h"
#include "runtime/budget.h"
#include "runtime/loop.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

constexpr std::chrono::seconds kIdleLifetime{10};

// While some threads work on what they have fetched, as many others keep the waits going.
int helpers_for(int io_concurrency) { return 2 * io_concurrency - 1; }

bool has_room(const Loop& loop) {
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
  // The owner repeats it with each item, since room may have come up in the budget.
  void offer(Loop& loop) {
    const std::lock_guard lock(mutex_);
    if (std::ranges::find(offered_, &loop) == offered_.end()) offered_.push_back(&loop);
    call_thread();
  }

  // Returns once no other thread is in `loop`.
  void withdraw(Loop& loop) {
    std::unique_lock lock(mutex_);
    std::erase(offered_, &loop);
    const trace::Span span(trace::Stage::kWait);
    while (!left_.wait_for(lock, kCheckpointInterval, [&] { return loop.helpers == 0; })) {
      lock.unlock();
      loop.poll();
      lock.lock();
    }
  }

 private:
  void call_thread() {
    if (is_called_ || std::ranges::none_of(offered_, [](Loop* loop) { return has_room(*loop); })) {
      return;
    }
    is_called_ = idle_ > 0 || start_thread("blazarr-io", [this] { work(); });
    called_.notify_one();
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      ++idle_;
      const bool called = called_.wait_for(lock, kIdleLifetime, [&] { return is_called_; });
      --idle_;
      if (!called) return;
      is_called_ = false;
      while (help_with_one(lock)) {
      }
    }
  }

  // The latest loop first, which finishes what has been begun.
  bool help_with_one(std::unique_lock<std::mutex>& lock) {
    for (Loop* loop : offered_ | std::views::reverse) {
      if (!has_room(*loop)) continue;
      std::optional reservation = Reservation::try_for(loop->bytes_per_thread());
      if (!reservation) continue;
      ++loop->helpers;
      ++loop->io_group()->helpers;
      call_thread();
      lock.unlock();
      while (run_item(*loop)) {
      }
      reservation.reset();
      lock.lock();
      --loop->io_group()->helpers;
      if (--loop->helpers == 0) left_.notify_all();
      return true;
    }
    return false;
  }

  std::mutex mutex_;
  std::condition_variable called_;
  std::condition_variable left_;
  std::vector<Loop*> offered_;
  int idle_ = 0;
  bool is_called_ = false;
};

}  // namespace

IoThreadGroup::IoThreadGroup(int io_concurrency)
    : most_helpers(helpers_for(io_concurrency)), cpu_turns(setting::threads()) {}

void run_on_io_threads(std::int64_t count, const ParallelOptions& options, Loop::Body body) {
  auto& waiters = per_process<IoThreadPool>();
  const std::thread::id owner = std::this_thread::get_id();
  // The owner has an item before any waiter does: a store that cannot serve while this thread is
  // blocked gets to say so.
  const auto offer_and_run = [&](std::int64_t begin, std::int64_t end) {
    if (end < count && std::this_thread::get_id() == owner) waiters.offer(*Loop::current());
    body(begin, end);
  };
  IoThreadGroup io_group(options.io_concurrency);
  Loop loop(count,
            {.bytes_per_thread = options.bytes_per_thread,
             .calling_thread_only = options.calling_thread_only,
             .io_concurrency = options.io_concurrency},
            offer_and_run, &io_group);
  while (run_item(loop)) {
  }
  if (count > 1) waiters.withdraw(loop);
  loop.rethrow_failure();
}

}  // namespace blazarr
