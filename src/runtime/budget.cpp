#include "runtime/budget.h"

#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>

#include "base/arithmetic.h"
#include "runtime/fork.h"
#include "runtime/output_memory.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

constexpr std::uint64_t kUncountedBytes = 256 * kKiB;

struct Budget {
  std::mutex mutex;
  std::condition_variable changed;
  std::atomic<std::uint64_t> reserved = 0;
  std::list<std::uint64_t> waiting;

  bool fits(std::uint64_t bytes) const { return reserved == 0 || bytes <= unreserved_bytes(); }
};

// A place in the budget's queue, so that small reservations cannot starve a large one.
class Turn {
 public:
  Turn(Budget& budget, std::uint64_t bytes) : budget_(budget) {
    const std::lock_guard lock(budget_.mutex);
    place_ = budget_.waiting.insert(budget_.waiting.end(), bytes);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const std::lock_guard lock(budget_.mutex);
    budget_.waiting.erase(place_);
    budget_.changed.notify_all();
  }

  bool reserve_within(std::chrono::milliseconds timeout) {
    std::unique_lock lock(budget_.mutex);
    const bool ready = budget_.changed.wait_for(
        lock, timeout, [&] { return place_ == budget_.waiting.begin() && budget_.fits(*place_); });
    if (ready) budget_.reserved += *place_;
    return ready;
  }

 private:
  Budget& budget_;
  std::list<std::uint64_t>::iterator place_;
};

}  // namespace

Reservation Reservation::wait_for(std::uint64_t bytes) {
  if (std::optional<Reservation> reservation = try_for(bytes)) return std::move(*reservation);
  Turn turn(per_process<Budget>(), bytes);
  while (!turn.reserve_within(kCheckpointInterval)) checkpoint();
  trim_output_memory();
  return Reservation(bytes);
}

std::optional<Reservation> Reservation::try_for(std::uint64_t bytes) {
  if (bytes <= kUncountedBytes) return Reservation(0);
  auto& budget = per_process<Budget>();
  {
    const std::lock_guard lock(budget.mutex);
    if (!budget.waiting.empty() || !budget.fits(bytes)) return std::nullopt;
    budget.reserved += bytes;
  }
  trim_output_memory();
  return Reservation(bytes);
}

Reservation::~Reservation() {
  if (bytes_ == 0) return;
  auto& budget = per_process<Budget>();
  const std::lock_guard lock(budget.mutex);
  budget.reserved -= bytes_;
  if (!budget.waiting.empty()) budget.changed.notify_all();
}

std::uint64_t unreserved_bytes() {
  const std::uint64_t limit = setting::memory();
  return limit - std::min(limit, per_process<Budget>().reserved.load());
}

}  // namespace blazarr
