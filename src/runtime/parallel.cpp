// The pool of workers that all callers share.
//
// A loop's owner runs it, and offers it to the pool only while some thread is idle, so a busy pool
// costs nested loops nothing. An owner that waits for its helpers takes work only from loops inside
// its own: it is never held up by another call, and never starts work that needs a lock it holds.
//
// Threads beyond the number of cores pay only where work blocks, as on a slow disk, and cost short
// calls dearly. So they join while a loop lasts: quickly if cores are idle, and else one by one.
#include "runtime/parallel.h"

#include <algorithm>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <thread>
#include <vector>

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

// Waking a thread takes about this long, so an idle one stays awake as long for the next call.
constexpr std::chrono::microseconds kSpinTime{100};
constexpr std::chrono::milliseconds kPaceInterval{4};

using Clock = std::chrono::steady_clock;

std::chrono::nanoseconds process_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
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

  void offer(Loop& loop) {
    const std::lock_guard lock(mutex_);
    offered_.push_back({.loop = &loop, .interval = interval_});
    announce();
    wake_workers(1, 1);
    if (!is_pacing_ && setting::threads() > available_cores()) {
      is_pacing_ = start_thread("blazarr-pacer", [this] { pace(); });
    }
  }

  // Returns once no other thread is in `loop`.
  void withdraw(Loop& loop) {
    std::unique_lock lock(mutex_);
    std::erase_if(offered_, [&](const Offer& offer) { return offer.loop == &loop; });
    while (loop.helpers > 0) {
      if (help_with_one(lock, &loop)) continue;
      ++waiting_owners_;
      const std::uint64_t seen = news_;
      if (!spin_for_news(lock, Clock::now() + kSpinTime)) {
        owners_.wait_for(lock, kCheckpointInterval, [&] { return news_ != seen; });
      }
      --waiting_owners_;
      if (loop.helpers == 0) break;
      lock.unlock();
      loop.poll();
      lock.lock();
    }
  }

 private:
  struct Offer {
    Loop* loop;
    // The pacer's, when it was made.
    std::uint64_t interval;
  };

  int idle_workers() const {
    return std::min(setting::threads(), available_cores() + surplus_) - 1 - busy_workers_;
  }
  int searching_workers() const { return started_workers_ - sleeping_workers_ - busy_workers_; }

  void announce() {
    ++news_;
    if (waiting_owners_ > 0) owners_.notify_all();
  }

  // At most `most`, and only as far as there is work for them besides the `own_claims` that this
  // thread is about to make.
  void wake_workers(int most, int own_claims) {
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
    std::unique_lock lock(mutex_);
    for (Clock::time_point rest = Clock::now() + kSpinTime;;) {
      const bool helped = idle_workers() > 0 && help_with_one(lock, nullptr);
      // Those that find nothing drop out, or every small call would bring them all to the mutex.
      if (helped || searching_workers() == 1) rest = Clock::now() + kSpinTime;
      if (helped || spin_for_news(lock, rest)) continue;
      ++sleeping_workers_;
      workers_.wait(lock, [&] { return wake_ups_ > 0; });
      --wake_ups_;
      rest = Clock::now() + kSpinTime;
    }
  }

  // Sets the surplus, for as long as loops keep coming.
  void pace() {
    constexpr int kQuietIntervals = 25;
    constexpr std::uint64_t kIntervalsPerSlowStep = 4;
    const int cores = available_cores();
    for (int quiet = 0;;) {
      const std::uint64_t seen = news_;
      const std::chrono::nanoseconds cpu_before = process_cpu_time();
      std::this_thread::sleep_for(kPaceInterval);
      const bool are_cores_idle = process_cpu_time() - cpu_before < kPaceInterval * cores / 4;
      const std::lock_guard lock(mutex_);
      const bool lasts = !offered_.empty() && offered_.front().interval < interval_;
      ++interval_;
      const int slow_step = interval_ % kIntervalsPerSlowStep == 0 ? 1 : 0;
      const int step = are_cores_idle ? cores + surplus_ : slow_step;
      surplus_ = lasts ? std::min(surplus_ + step, setting::threads()) : 0;
      if (lasts) wake_workers(1, 0);
      quiet = offered_.empty() && news_ == seen ? quiet + 1 : 0;
      is_pacing_ = quiet < kQuietIntervals;
      if (!is_pacing_) return;
    }
  }

  // Works on an offered loop until it runs out: any loop for a worker, or one inside `own`.
  bool help_with_one(std::unique_lock<std::mutex>& lock, const Loop* own) {
    for (const Offer& offer : offered_) {
      Loop* const loop = offer.loop;
      if (!loop->has_work() || (own != nullptr && !loop->is_inside(*own))) continue;
      // An owner's reservation is not in use while it waits.
      std::optional reservation = Reservation::try_for(own ? 0 : loop->bytes_per_thread());
      if (!reservation) continue;
      const int worker = own == nullptr ? 1 : 0;
      busy_workers_ += worker;
      ++loop->helpers;
      // Two each, so that many cores are all at work after a few wake-ups.
      wake_workers(2, 1);
      lock.unlock();
      while (loop->run_next()) {
      }
      if (own == nullptr) trim_scratch();
      reservation.reset();
      lock_briefly_held(lock);
      busy_workers_ -= worker;
      if (--loop->helpers == 0) announce();
      return true;
    }
    return false;
  }

  // Spinning is skipped while workers leave no core free, since it would take one from work.
  bool spin_for_news(std::unique_lock<std::mutex>& lock, Clock::time_point deadline) {
    if (started_workers_ - sleeping_workers_ >= available_cores()) return false;
    if (Clock::now() >= deadline) return false;
    const std::uint64_t seen = news_;
    lock.unlock();
    while (news_ == seen && Clock::now() < deadline) relax();
    lock_briefly_held(lock);
    return news_ != seen;
  }

  // The thread that brought the news is just unlocking: sleeping on the mutex would cost more.
  static void lock_briefly_held(std::unique_lock<std::mutex>& lock) {
    for (int attempt = 0; attempt < 100; ++attempt) {
      if (lock.try_lock()) return;
      relax();
    }
    lock.lock();
  }

  std::mutex mutex_;
  std::condition_variable workers_;
  std::condition_variable owners_;
  // The oldest first.
  std::vector<Offer> offered_;
  int started_workers_ = 0;
  int sleeping_workers_ = 0;
  int wake_ups_ = 0;
  bool is_pacing_ = false;
  std::uint64_t interval_ = 0;
  // These change under the mutex, and are read without it.
  alignas(64) std::atomic<int> busy_workers_ = 0;
  std::atomic<int> waiting_owners_ = 0;
  // How many threads may work beyond the number of cores.
  std::atomic<int> surplus_ = 0;
  alignas(64) std::atomic<std::uint64_t> news_ = 0;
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
        per_process<Pool>().may_find_threads()) {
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

bool has_idle_threads() { return per_process<Pool>().has_idle_threads(); }

}  // namespace blazarr
