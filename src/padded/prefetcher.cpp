#include "padded/prefetcher.h"

#include <cstdlib>
#include <thread>
#include <utility>

#include "os/fork.h"
#include "runtime/budget.h"

namespace blazarr {
namespace {

// The reading ahead of all the readers in a process.
struct Totals {
  std::atomic<std::uint64_t> bytes = 0;
  std::atomic<int> running = 0;
  std::atomic<bool> exiting = false;
};

// Adds to a counter while it lives.
template <class T>
class Counted {
 public:
  Counted(std::atomic<T>& counter, T amount) : counter_(counter), amount_(amount) {
    counter_ += amount_;
  }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { counter_ -= amount_; }

 private:
  std::atomic<T>& counter_;
  T amount_;
};

// Holds one item for a job and its thread. Its bytes are not a `Reservation`, since other reads
// wait for reservations to end, and an item may never be asked for.
struct Slot {
  explicit Slot(std::uint64_t bytes) : held(per_process<Totals>().bytes, bytes) {}

  Counted<std::uint64_t> held;
  // Set by the thread when it begins, or earlier by a caller that will read the item itself.
  std::atomic<bool> claimed = false;
  std::optional<PaddedItem> item;
};

}  // namespace

class Prefetcher::Job {
 public:
  // Returns null if the item does not fit in the memory budget.
  static std::unique_ptr<Job> start(const std::shared_ptr<const ItemReader>& items,
                                    std::int64_t index) {
    const std::uint64_t limit = unreserved_bytes() / 2;
    if (items->padded_bytes() > limit) return nullptr;
    auto slot = std::make_shared<Slot>(items->padded_bytes());
    if (per_process<Totals>().bytes > limit) return nullptr;
    [[maybe_unused]] static const int kRegistered = std::atexit(finish_prefetching);
    Future future = thread_starter_for(items->source())([items, index, slot] {
      auto& totals = per_process<Totals>();
      const Counted running(totals.running, 1);
      if (!totals.exiting && !slot->claimed.exchange(true)) slot->item = items->read(index);
    });
    return std::make_unique<Job>(std::move(slot), std::move(future));
  }

  Job(std::shared_ptr<Slot> slot, Future future)
      : slot_(std::move(slot)), future_(std::move(future)) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { future_.cancel(); }

  // A forked child has the job, but not its thread.
  bool is_inherited() const { return generation_ != fork_generation(); }

  // Returns nothing if the thread has not begun, and otherwise waits for the item.
  std::optional<PaddedItem> take() {
    if (!slot_->claimed.exchange(true)) return std::nullopt;
    future_.get();
    return std::move(slot_->item);
  }

 private:
  std::shared_ptr<Slot> slot_;
  Future future_;
  std::uint64_t generation_ = fork_generation();
};

Prefetcher::Prefetcher(std::shared_ptr<const ItemReader> items, int depth)
    : items_(std::move(items)), depth_(depth) {}

Prefetcher::~Prefetcher() = default;

PaddedItem Prefetcher::read(std::int64_t index) {
  if (depth_ == 0) return items_->read(index);
  const std::int64_t step = step_after(index);
  Jobs before = take_all();
  std::erase_if(before, [](const auto& job) { return job.second->is_inherited(); });
  Jobs::node_type own = before.extract(index);
  std::vector<std::int64_t> coming;
  Jobs wanted;
  for (std::int64_t next = index + step;
       step != 0 && std::ssize(coming) < depth_ && next >= 0 && next < items_->source().count;
       next += step) {
    coming.push_back(next);
    wanted.insert(before.extract(next));
  }
  before.clear();
  for (const std::int64_t next : coming) {
    if (wanted.contains(next)) continue;
    std::unique_ptr job = Job::start(items_, next);
    if (!job) break;
    wanted[next] = std::move(job);
  }
  {
    const LeafLock lock(this);
    jobs_.swap(wanted);
  }
  std::optional<PaddedItem> item = own ? own.mapped()->take() : std::nullopt;
  return item ? std::move(*item) : items_->read(index);
}

void Prefetcher::forget() { take_all(); }

Prefetcher::Jobs Prefetcher::take_all() {
  const LeafLock lock(this);
  return std::exchange(jobs_, {});
}

std::int64_t Prefetcher::step_after(std::int64_t index) {
  const LeafLock lock(this);
  const std::int64_t step = last_index_ < 0 ? 1 : index - last_index_;
  last_index_ = index;
  return std::exchange(last_step_, step) == step || step == 1 ? step : 0;
}

void finish_prefetching() {
  auto& totals = per_process<Totals>();
  totals.exiting = true;
  while (totals.running > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace blazarr
