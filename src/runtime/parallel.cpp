// The pool of workers that all callers share.
//
// A loop's owner runs it, and offers it to the pool only while some thread is idle, so a busy pool
// costs nested loops nothing. An owner that waits for its helpers takes work only from loops inside
// its own: it is never held up by another call, and never starts work that needs a lock it holds.
//
// Threads beyond the number of cores help only where work blocks, as on a slow disk, and make short
// calls much slower. So a monitor thread lets them join only while a loop lasts: quickly if cores
// are idle, and otherwise one by one.
//
// Unless the user has limited the threads, one that is in a `BlockingCall` does not count as
// working.
#include "runtime/parallel.h"

#include <algorithm>
#include <ctime>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "os/fork.h"
#include "os/limits.h"
#include "os/thread.h"
#include "runtime/budget.h"
#include "runtime/io_threads.h"
#include "runtime/loop.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

// Waking a thread takes about this long, so an idle thread spins this long for the next call.
constexpr std::chrono::microseconds kSpinTime{100};
constexpr std::chrono::milliseconds kMonitorInterval{4};

constexpr int kMostBlockedThreads = 128;

using Clock = std::chrono::steady_clock;

std::chrono::nanoseconds process_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void spin_pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // `yield` takes no time on most cores
#else
  std::this_thread::yield();
#endif
}

class Pool {
 public:
  bool has_idle_threads() const { return idle_workers() > 0 || waiting_owners_ > 0; }

  bool may_find_threads() const {
    return busy_workers_ < setting::threads() - 1 || waiting_owners_ > 0;
  }

  void count_blocked(int change) {
    blocked_ += change;
    if (change < 0 || idle_workers() <= 0) return;
    const MutexLock lock(mutex_);
    wake_workers(1, 0);
  }

  void offer(Loop& loop) {
    const MutexLock lock(mutex_);
    offered_.push_back({.loop = &loop, .interval = interval_});
    signal_event();
    wake_workers(1, 1);
    if (!is_monitoring_ && setting::threads() > available_cores()) {
      is_monitoring_ = start_thread("blazarr-monitor", [this] { monitor(); });
    }
  }

  // Returns once no other thread is in `loop`.
  void withdraw(Loop& loop) {
    const MutexLock lock(mutex_);
    std::erase_if(offered_, [&](const Offer& offer) { return offer.loop == &loop; });
    while (loop.helpers > 0) {
      if (help_with_one(&loop)) continue;
      ++waiting_owners_;
      const std::uint64_t seen = events_;
      if (!spin_for_event(Clock::now() + kSpinTime)) {
        owners_.wait_for(mutex_, kCheckpointInterval, [&] { return events_ != seen; });
      }
      --waiting_owners_;
      if (loop.helpers == 0) break;
      const MutexUnlock unlocked(mutex_);
      loop.poll();
    }
  }

 private:
  struct Offer {
    Loop* loop;
    // The value of `interval_` when the offer was made.
    std::uint64_t interval;
  };

  int idle_workers() const {
    return std::min(setting::threads(), available_cores() + extra_threads_) - 1 - busy_workers_ +
           std::min<int>(blocked_, kMostBlockedThreads);
  }
  int searching_workers() const REQUIRES(mutex_) {
    return started_workers_ - sleeping_workers_ - busy_workers_;
  }

  void signal_event() REQUIRES(mutex_) {
    ++events_;
    if (waiting_owners_ > 0) owners_.notify_all();
  }

  // Wakes or starts up to `most` workers, but no more than would find work after the `own_claims`
  // that this thread is about to make.
  void wake_workers(int most, int own_claims) REQUIRES(mutex_) {
    std::int64_t wanted = 0;
    for (const Offer& offer : offered_) {
      wanted += std::min<std::int64_t>(offer.loop->claims_left(), setting::threads());
    }
    wanted = std::min<std::int64_t>(wanted - own_claims, idle_workers());
    for (; most > 0 && searching_workers() < wanted; --most) {
      if (sleeping_workers_ > 0) {
        --sleeping_workers_;
        ++wake_ups_;
        workers_.notify_one();
      } else if (start_thread("blazarr-worker", [this] { work(); })) {
        ++started_workers_;
      }
    }
  }

  [[noreturn]] void work() {
    const MutexLock lock(mutex_);
    for (Clock::time_point spin_until = Clock::now() + kSpinTime;;) {
      const bool helped = idle_workers() > 0 && help_with_one(nullptr);
      // Workers that find nothing go to sleep, all but one. Otherwise every small call would bring
      // them all to the mutex.
      if (helped || searching_workers() == 1) spin_until = Clock::now() + kSpinTime;
      if (helped || spin_for_event(spin_until)) continue;
      ++sleeping_workers_;
      while (wake_ups_ == 0) workers_.wait(mutex_);
      --wake_ups_;
      spin_until = Clock::now() + kSpinTime;
    }
  }

  // Adjusts `extra_threads_` at every interval, and ends once loops have stopped coming.
  void monitor() {
    constexpr int kQuietIntervals = 25;
    constexpr std::uint64_t kIntervalsPerSlowStep = 4;
    const int cores = available_cores();
    for (int quiet = 0;;) {
      const std::uint64_t seen = events_;
      const std::chrono::nanoseconds cpu_before = process_cpu_time();
      std::this_thread::sleep_for(kMonitorInterval);
      const bool are_cores_idle = process_cpu_time() - cpu_before < kMonitorInterval * cores / 4;
      const MutexLock lock(mutex_);
      const bool lasts = !offered_.empty() && offered_.front().interval < interval_;
      ++interval_;
      const int slow_step = interval_ % kIntervalsPerSlowStep == 0 ? 1 : 0;
      const int step = are_cores_idle ? cores + extra_threads_ : slow_step;
      extra_threads_ = lasts ? std::min(extra_threads_ + step, setting::threads()) : 0;
      if (lasts) wake_workers(1, 0);
      quiet = offered_.empty() && events_ == seen ? quiet + 1 : 0;
      is_monitoring_ = quiet < kQuietIntervals;
      if (!is_monitoring_) return;
    }
  }

  // Works on an offered loop until it runs out. A worker passes null and takes any loop. An owner
  // takes only a loop inside its `own`.
  bool help_with_one(const Loop* own) REQUIRES(mutex_) {
    for (const Offer& offer : offered_) {
      Loop* const loop = offer.loop;
      if (!loop->has_work() || (own != nullptr && !loop->is_inside(*own))) continue;
      // An owner's reservation is not in use while it waits.
      std::optional reservation = Reservation::try_for(own ? 0 : loop->bytes_per_thread());
      if (!reservation) continue;
      const int worker = own == nullptr ? 1 : 0;
      busy_workers_ += worker;
      ++loop->helpers;
      // Each helper wakes two more, so that many cores are all at work after a few rounds.
      wake_workers(2, 1);
      mutex_.unlock();
      // A worker that came in place of a blocked thread leaves once the waiting is over.
      while (loop->run_next() &&
             (own != nullptr || loop->blocks() || busy_workers_ < setting::threads() + blocked_)) {
      }
      if (own == nullptr) trim_scratch();
      reservation.reset();
      spin_then_lock();
      busy_workers_ -= worker;
      if (--loop->helpers == 0) signal_event();
      return true;
    }
    return false;
  }

  // Returns whether an event came before the deadline. It does not spin while the workers leave no
  // core free, since that would take a core from work.
  bool spin_for_event(Clock::time_point deadline) REQUIRES(mutex_) {
    if (started_workers_ - sleeping_workers_ >= available_cores()) return false;
    if (Clock::now() >= deadline) return false;
    const std::uint64_t seen = events_;
    mutex_.unlock();
    while (events_ == seen && Clock::now() < deadline) spin_pause();
    spin_then_lock();
    return events_ != seen;
  }

  // The holder, such as the thread that signalled an event, is about to unlock. Sleeping on the
  // mutex would cost more than spinning.
  void spin_then_lock() BLAZARR_ANNOTATE(acquire_capability(mutex_)) {
    for (int attempt = 0; attempt < 100; ++attempt) {
      if (mutex_.try_lock()) return;
      spin_pause();
    }
    mutex_.lock();
  }

  Mutex mutex_;
  CondVar workers_;
  CondVar owners_;
  // The oldest offer is first.
  std::vector<Offer> offered_ GUARDED_BY(mutex_);
  int started_workers_ GUARDED_BY(mutex_) = 0;
  int sleeping_workers_ GUARDED_BY(mutex_) = 0;
  int wake_ups_ GUARDED_BY(mutex_) = 0;
  bool is_monitoring_ GUARDED_BY(mutex_) = false;
  // Counts the monitor's intervals.
  std::uint64_t interval_ GUARDED_BY(mutex_) = 0;
  // The atomics change under the mutex, and are read without it.
  alignas(64) std::atomic<int> busy_workers_ = 0;
  std::atomic<int> waiting_owners_ = 0;
  // How many threads are in a `BlockingCall`. This one changes without the mutex.
  std::atomic<int> blocked_ = 0;
  // How many threads may work beyond the number of cores.
  std::atomic<int> extra_threads_ = 0;
  // Counts the events that idle threads wait for: a loop is offered, or loses its last helper.
  alignas(64) std::atomic<std::uint64_t> events_ = 0;
};

}  // namespace

void parallel_for(std::int64_t count, const ParallelOptions& options,
                  FunctionRef<void(std::int64_t, std::int64_t)> body) {
  if (count <= 0) return;
  const bool outermost = Loop::current() == nullptr;
  const Reservation reservation = Reservation::wait_for(outermost ? options.bytes_per_thread : 0);
  if (options.io_concurrency > 0) return run_on_io_threads(count, options, body);
  Loop loop(count, options, body);
  const bool shareable = count > options.min_grain && loop.is_shareable();
  Pool* offered_to = nullptr;
  do {
    if (shareable && offered_to == nullptr && loop.has_work() &&
        (per_process<Pool>().may_find_threads() || loop.blocks())) {
      offered_to = &per_process<Pool>();
      offered_to->offer(loop);
    }
  } while (loop.run_next());
  if (offered_to != nullptr) {
    const trace::Span span(trace::Stage::kWait);
    offered_to->withdraw(loop);
  }
  if (outermost) trim_scratch();
  loop.rethrow_failure();
}

void count_blocked_thread(int change) { per_process<Pool>().count_blocked(change); }

bool has_idle_threads() { return per_process<Pool>().has_idle_threads(); }

}  // namespace blazarr
