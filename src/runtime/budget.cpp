#include "runtime/budget.h"

#include <array>
#include <chrono>
#include <list>

#include "base/arithmetic.h"
#include "base/mutex.h"
#include "os/fork.h"
#include "runtime/background.h"
#include "runtime/interrupts.h"
#include "runtime/output_memory.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

constexpr std::uint64_t kUncountedBytes = 256 * kKiB;
// There may be hundreds of transfers at once.
constexpr std::uint64_t kUncountedTransfer = 32 * kKiB;

using Use = Reservation::Use;

// The reservations of one use. It changes under the budget's mutex, and `waiting` is also read
// without the mutex.
struct Queue {
  // Oldest first, so that small reservations cannot starve a large one. Only the first is woken.
  std::list<CondVar> waiters;
  std::atomic<int> waiting = 0;
  // What is held. Ordinary reservations are not counted here.
  std::uint64_t held = 0;
  int holders = 0;
};

// While no one waits, ordinary reservations come and go without the mutex.
struct Budget {
  Mutex mutex;
  CondVar backlog_fell;
  std::atomic<std::uint64_t> reserved = 0;
  std::atomic<std::uint64_t> backlog = 0;
  std::array<Queue, 4> queues;

  Queue& queue(Use use) { return queues.at(static_cast<std::size_t>(use)); }

  bool has_waiters() const {
    return std::ranges::any_of(queues, [](const Queue& each) { return each.waiting > 0; });
  }

  void wake_first_waiters() REQUIRES(mutex) {
    for (Queue& each : queues) {
      if (!each.waiters.empty()) each.waiters.front().notify_one();
    }
  }

  // Takes `bytes` if `spare` more would fit too.
  bool take(std::uint64_t bytes, std::uint64_t spare = 0) {
    const std::uint64_t limit = setting::memory() - std::min(setting::memory(), backlog + spare);
    for (std::uint64_t before = reserved; before == 0 || saturating_add(before, bytes) <= limit;) {
      if (reserved.compare_exchange_weak(before, before + bytes)) return true;
    }
    return false;
  }

  bool take_for(Use use, std::uint64_t bytes, std::uint64_t headroom) REQUIRES(mutex) {
    // A call that a signal handler has interrupted stands still, and may be one of the holders.
    const int stalled = is_call_interrupted() ? 1 : 0;
    if (use == Use::kWork ? stalled > 0 : queue(use).holders <= stalled) {
      reserved += bytes;
      return true;
    }
    if (use == Use::kWork || use == Use::kDecoding) return take(bytes);
    if (queue(Use::kWork).waiting > 0 || queue(Use::kDecoding).waiting > 0) return false;
    if (use == Use::kOpening) {
      return queue(Use::kTransfer).waiting == 0 &&
             queue(use).held + bytes <= setting::memory() / 8 && take(bytes);
    }
    headroom = std::min(headroom, setting::memory() / 2);
    // Idle threads keep scratch memory, which dozens of I/O threads make worth counting.
    return take(bytes,
                headroom - std::min(headroom, queue(Use::kDecoding).held) + kept_scratch_bytes());
  }
};

// A place in one of the budget's queues.
class QueueEntry {
 public:
  QueueEntry(Budget& budget, Use use) : budget_(budget), use_(use), queue_(budget.queue(use)) {
    const MutexLock lock(budget_.mutex);
    place_ = queue_.waiters.emplace(queue_.waiters.end());
    ++queue_.waiting;
  }
  QueueEntry(const QueueEntry&) = delete;
  QueueEntry& operator=(const QueueEntry&) = delete;
  ~QueueEntry() {
    const MutexLock lock(budget_.mutex);
    queue_.waiters.erase(place_);
    --queue_.waiting;
    budget_.wake_first_waiters();
  }

  void reserve(std::uint64_t bytes, std::uint64_t headroom) {
    const MutexLock lock(budget_.mutex);
    wait_with_checkpoints(*place_, budget_.mutex, [&]() REQUIRES(budget_.mutex) {
      return (place_ == queue_.waiters.begin() || is_call_interrupted()) &&
             budget_.take_for(use_, bytes, headroom);
    });
    if (use_ == Use::kWork) return;
    queue_.held += bytes;
    ++queue_.holders;
  }

 private:
  Budget& budget_;
  Use use_;
  Queue& queue_ GUARDED_BY(budget_.mutex);
  std::list<CondVar>::iterator place_ GUARDED_BY(budget_.mutex);
};

}  // namespace

Reservation::Reservation(std::uint64_t bytes, Use use)
    : bytes_(bytes), use_(use), generation_(fork_generation()) {}

Reservation Reservation::wait_for(std::uint64_t bytes) {
  if (std::optional<Reservation> reservation = try_for(bytes)) return std::move(*reservation);
  return wait_in_queue(bytes, Use::kWork);
}

Reservation Reservation::wait_for_transfer(std::uint64_t bytes, std::uint64_t headroom) {
  return wait_in_queue(bytes, Use::kTransfer, headroom);
}

Reservation Reservation::wait_for_opening(std::uint64_t bytes) {
  return wait_in_queue(bytes, Use::kOpening);
}

Reservation Reservation::wait_for_decoding(std::uint64_t bytes) {
  return wait_in_queue(bytes, Use::kDecoding);
}

Reservation Reservation::wait_in_queue(std::uint64_t bytes, Use use, std::uint64_t headroom) {
  if (bytes <= (use == Use::kTransfer ? kUncountedTransfer : kUncountedBytes)) return {};
  QueueEntry(per_process<Budget>(), use).reserve(bytes, headroom);
  trim_output_memory();
  return {bytes, use};
}

Reservation Reservation::wait_for_backlog(std::uint64_t bytes) {
  auto& budget = per_process<Budget>();
  // A callback must not wait here, since it runs on a thread that works the backlog off.
  const auto may_proceed = [&] {
    return budget.backlog == 0 || saturating_add(budget.backlog, bytes) <= setting::memory() / 2 ||
           is_background_thread() || is_call_interrupted();
  };
  {
    const MutexLock lock(budget.mutex);
    wait_with_checkpoints(budget.backlog_fell, budget.mutex, may_proceed);
    budget.backlog += bytes;
  }
  trim_output_memory();
  return {bytes, Use::kBacklog};
}

std::optional<Reservation> Reservation::try_for(std::uint64_t bytes) {
  if (bytes <= kUncountedBytes) return Reservation();
  auto& budget = per_process<Budget>();
  if (budget.queue(Use::kWork).waiting > 0 || !budget.take(bytes)) return std::nullopt;
  trim_output_memory();
  return Reservation(bytes, Use::kWork);
}

std::optional<Reservation> Reservation::try_within_budget(std::uint64_t bytes) {
  return bytes <= unreserved_bytes() ? try_for(bytes) : std::nullopt;
}

Reservation::~Reservation() {
  if (bytes_ == 0 || generation_ != fork_generation()) return;
  auto& budget = per_process<Budget>();
  (use_ == Use::kBacklog ? budget.backlog : budget.reserved) -= bytes_;
  if (use_ == Use::kWork && !budget.has_waiters()) return;
  const MutexLock lock(budget.mutex);
  if (use_ != Use::kWork && use_ != Use::kBacklog) {
    budget.queue(use_).held -= bytes_;
    --budget.queue(use_).holders;
  }
  if (use_ == Use::kBacklog) budget.backlog_fell.notify_all();
  budget.wake_first_waiters();
}

std::uint64_t unreserved_bytes() {
  const std::uint64_t limit = setting::memory();
  const auto& budget = per_process<Budget>();
  return limit - std::min(limit, budget.reserved + budget.backlog);
}

}  // namespace blazarr
