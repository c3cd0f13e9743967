#include "runtime/budget.h"

#include <chrono>
#include <list>

#include "base/arithmetic.h"
#include "base/mutex.h"
#include "os/fork.h"
#include "runtime/background.h"
#include "runtime/interrupts.h"
#include "runtime/output_memory.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

constexpr std::uint64_t kUncountedBytes = 256 * kKiB;

// The sizes of the reservations that wait, oldest first. It changes under the budget's mutex, and
// `length` is also read without the mutex.
struct Queue {
  std::list<std::uint64_t> bytes;
  std::atomic<int> length = 0;
};

// While no one waits, ordinary reservations come and go without the mutex.
struct Budget {
  Mutex mutex;
  CondVar changed;
  std::atomic<std::uint64_t> reserved = 0;
  std::atomic<std::uint64_t> backlog = 0;
  int transfers GUARDED_BY(mutex) = 0;
  Queue waiting;
  Queue waiting_transfers;

  bool take(std::uint64_t bytes) {
    const std::uint64_t limit = setting::memory() - std::min(setting::memory(), backlog.load());
    for (std::uint64_t before = reserved; before == 0 || saturating_add(before, bytes) <= limit;) {
      if (reserved.compare_exchange_weak(before, before + bytes)) return true;
    }
    return false;
  }

  bool take_transfer(std::uint64_t bytes) REQUIRES(mutex) {
    if (transfers == 0) {
      reserved += bytes;
    } else if (waiting.length > 0 || !take(bytes)) {
      return false;
    }
    ++transfers;
    return true;
  }
};

// A place in one of the budget's queues, so that small reservations cannot starve a large one.
class QueueEntry {
 public:
  QueueEntry(Budget& budget, std::uint64_t bytes, bool is_transfer)
      : budget_(budget),
        is_transfer_(is_transfer),
        queue_(is_transfer ? budget.waiting_transfers : budget.waiting) {
    const MutexLock lock(budget_.mutex);
    place_ = queue_.bytes.insert(queue_.bytes.end(), bytes);
    ++queue_.length;
  }
  QueueEntry(const QueueEntry&) = delete;
  QueueEntry& operator=(const QueueEntry&) = delete;
  ~QueueEntry() {
    const MutexLock lock(budget_.mutex);
    queue_.bytes.erase(place_);
    --queue_.length;
    budget_.changed.notify_all();
  }

  bool reserve_within(std::chrono::milliseconds timeout) {
    const MutexLock lock(budget_.mutex);
    if (is_call_interrupted()) {
      budget_.reserved += *place_;
      budget_.transfers += is_transfer_ ? 1 : 0;
      return true;
    }
    return budget_.changed.wait_for(budget_.mutex, timeout, [&]() REQUIRES(budget_.mutex) {
      return place_ == queue_.bytes.begin() &&
             (is_transfer_ ? budget_.take_transfer(*place_) : budget_.take(*place_));
    });
  }

 private:
  Budget& budget_;
  bool is_transfer_;
  Queue& queue_ GUARDED_BY(budget_.mutex);
  std::list<std::uint64_t>::iterator place_ GUARDED_BY(budget_.mutex);
};

}  // namespace

Reservation Reservation::wait_for(std::uint64_t bytes) {
  if (std::optional<Reservation> reservation = try_for(bytes)) return std::move(*reservation);
  return wait_in_queue(bytes, false);
}

Reservation Reservation::wait_for_transfer(std::uint64_t bytes) {
  return bytes <= kUncountedBytes ? Reservation() : wait_in_queue(bytes, true);
}

Reservation Reservation::wait_in_queue(std::uint64_t bytes, bool is_transfer) {
  QueueEntry entry(per_process<Budget>(), bytes, is_transfer);
  while (!entry.reserve_within(kCheckpointInterval)) checkpoint();
  trim_output_memory();
  return {bytes, is_transfer ? Use::kTransfer : Use::kWork};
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
    wait_with_checkpoints(budget.changed, budget.mutex, may_proceed);
    budget.backlog += bytes;
  }
  trim_output_memory();
  return {bytes, Use::kBacklog};
}

std::optional<Reservation> Reservation::try_for(std::uint64_t bytes) {
  if (bytes <= kUncountedBytes) return Reservation();
  auto& budget = per_process<Budget>();
  if (budget.waiting.length > 0 || !budget.take(bytes)) return std::nullopt;
  trim_output_memory();
  return Reservation(bytes, Use::kWork);
}

Reservation::~Reservation() {
  if (bytes_ == 0) return;
  auto& budget = per_process<Budget>();
  (use_ == Use::kBacklog ? budget.backlog : budget.reserved) -= bytes_;
  if (use_ == Use::kWork && budget.waiting.length == 0 && budget.waiting_transfers.length == 0) {
    return;
  }
  const MutexLock lock(budget.mutex);
  if (use_ == Use::kTransfer) --budget.transfers;
  budget.changed.notify_all();
}

std::uint64_t unreserved_bytes() {
  const std::uint64_t limit = setting::memory();
  const auto& budget = per_process<Budget>();
  return limit - std::min(limit, budget.reserved + budget.backlog);
}

}  // namespace blazarr
