#include "runtime/budget.h"

#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>

#include "base/arithmetic.h"
#include "os/fork.h"
#include "runtime/background.h"
#include "runtime/interrupts.h"
#include "runtime/output_memory.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

constexpr std::uint64_t kUncountedBytes = 256 * kKiB;

struct Queue {
  std::list<std::uint64_t> bytes;
  std::atomic<int> length = 0;
};

// While no one waits, ordinary reservations come and go without the mutex.
struct Budget {
  std::mutex mutex;
  std::condition_variable changed;
  std::atomic<std::uint64_t> reserved = 0;
  std::atomic<std::uint64_t> backlog = 0;
  int transfers = 0;
  Queue waiting;
  Queue waiting_transfers;

  bool take(std::uint64_t bytes) {
    const std::uint64_t limit = setting::memory() - std::min(setting::memory(), backlog.load());
    for (std::uint64_t before = reserved; before == 0 || saturating_add(before, bytes) <= limit;) {
      if (reserved.compare_exchange_weak(before, before + bytes)) return true;
    }
    return false;
  }

  bool take_transfer(std::uint64_t bytes) {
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
class Turn {
 public:
  Turn(Budget& budget, std::uint64_t bytes, bool is_transfer)
      : budget_(budget),
        is_transfer_(is_transfer),
        queue_(is_transfer ? budget.waiting_transfers : budget.waiting) {
    const std::lock_guard lock(budget_.mutex);
    place_ = queue_.bytes.insert(queue_.bytes.end(), bytes);
    ++queue_.length;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const std::lock_guard lock(budget_.mutex);
    queue_.bytes.erase(place_);
    --queue_.length;
    budget_.changed.notify_all();
  }

  bool reserve_within(std::chrono::milliseconds timeout) {
    std::unique_lock lock(budget_.mutex);
    if (is_call_interrupted()) {
      budget_.reserved += *place_;
      budget_.transfers += is_transfer_ ? 1 : 0;
      return true;
    }
    return budget_.changed.wait_for(lock, timeout, [&] {
      return place_ == queue_.bytes.begin() &&
             (is_transfer_ ? budget_.take_transfer(*place_) : budget_.take(*place_));
    });
  }

 private:
  Budget& budget_;
  bool is_transfer_;
  Queue& queue_;
  std::list<std::uint64_t>::iterator place_;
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
  Turn turn(per_process<Budget>(), bytes, is_transfer);
  while (!turn.reserve_within(kCheckpointInterval)) checkpoint();
  trim_output_memory();
  return {bytes, is_transfer ? Use::kTransfer : Use::kWork};
}

Reservation Reservation::wait_for_backlog(std::uint64_t bytes) {
  auto& budget = per_process<Budget>();
  // A callback runs on one of the threads that work the backlog off.
  const auto has_room = [&] {
    return budget.backlog == 0 || saturating_add(budget.backlog, bytes) <= setting::memory() / 2 ||
           is_background_thread() || is_call_interrupted();
  };
  for (;; checkpoint()) {
    std::unique_lock lock(budget.mutex);
    if (!budget.changed.wait_for(lock, kCheckpointInterval, has_room)) continue;
    budget.backlog += bytes;
    lock.unlock();
    trim_output_memory();
    return {bytes, Use::kBacklog};
  }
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
  const std::lock_guard lock(budget.mutex);
  if (use_ == Use::kTransfer) --budget.transfers;
  budget.changed.notify_all();
}

std::uint64_t unreserved_bytes() {
  const std::uint64_t limit = setting::memory();
  const auto& budget = per_process<Budget>();
  return limit - std::min(limit, budget.reserved + budget.backlog);
}

}  // namespace blazarr
