#include "stream/scheduler.h"

#include <algorithm>
#include <utility>

#include "os/thread.h"
#include "runtime/loop.h"
#include "runtime/parallel.h"

namespace blazarr {
namespace {

// A band that fills within this time is written once, and not again each time it doubles.
constexpr std::chrono::milliseconds kMoment{250};

// The scheduler whose job this thread is in. A signal handler that runs there must not wait for it.
constinit thread_local const Scheduler* working_for = nullptr;
constinit thread_local bool is_background = false;

// On a caller's thread, an interruption arrives as whatever its poll throws.
bool is_failure(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const CancelledError&) {
    return false;
  } catch (const Error&) {
    return true;
  } catch (...) {
    return false;
  }
}

}  // namespace

Scheduler::Scheduler(std::vector<std::shared_ptr<Destination>> destinations, const Limits& limits)
    : destinations_(std::move(destinations)),
      limits_(limits),
      max_threads_(limits.threads),
      buffers_(limits.memory),
      record_throttle_(has_threads()),
      ripe_throttle_(has_threads()) {}

void Scheduler::submit(Destination& destination, std::unique_ptr<Batch> batch, const Place& place) {
  const BandKey key(destination.layout().band_around(batch->rows().first).first, place.team,
                    &destination);
  Lock lock(mutex_);
  auto entry = bands_.find(key);
  if (entry == bands_.end()) {
    // Without threads, nothing would notice that the moment has passed.
    const Band::Leeway leeway = {.bytes = has_threads() ? limits_.memory / 2 : 0,
                                 .until = Clock::now() + kMoment};
    entry = bands_.emplace(key, Entry{.band = Band(destination, place.history(), leeway)}).first;
  }
  entry->second.band.expect(place.finishes_lane, place.active_lanes);
  queued_bytes_ += batch->memory();
  ++unfinished_;
  queue_.push_back({entry, {.batch = std::move(batch), .ticket = ++last_ticket_}});
  wake_a_thread();
}

void Scheduler::hurry() {
  const Lock lock(mutex_);
  hurry_bands();
}

void Scheduler::hurry_bands() {
  hurried_ticket_ = last_ticket_;
  unfinished_hurried_ = unfinished_;
  for (auto entry = bands_.begin(); entry != bands_.end();) {
    entry->second.band.hurry();
    review(entry++);
  }
  if (!due_.empty()) wake_a_thread();
}

void Scheduler::work_here() {
  Lock lock(mutex_);
  while (!has_threads() && working_for != this && step(lock)) {
  }
}

void Scheduler::wait_for_room() {
  wait_until([&] { return has_room() || has_failures(); });
}

void Scheduler::wait_for_hurried() {
  wait_until([&] { return unfinished_hurried_ == 0 && !record_throttle_.is_running(); });
  Lock lock(mutex_);
  // Of all, since a record that has failed is only tried again here or after more rows.
  for (const std::shared_ptr<Destination>& destination : destinations_) record(lock, *destination);
}

void Scheduler::throw_failures() {
  if (!has_failures_) return;
  const Lock lock(mutex_);
  has_failures_ = false;
  if (failures_.empty()) return;
  told_.try_emplace(std::this_thread::get_id(), failures_);
  throw StreamError(std::exchange(failures_, {}));
}

void Scheduler::throw_unseen_failures() {
  {
    const Lock lock(mutex_);
    for (const auto& [thread, failures] : told_) {
      if (thread == std::this_thread::get_id()) continue;
      for (const StreamFailure& failure : failures) report(failure);
    }
  }
  throw_failures();
}

void Scheduler::stop() {
  const Lock lock(mutex_);
  stopped_ = true;
  work_came_.notify_all();
}

void Scheduler::wait_for_threads() {
  Lock lock(mutex_);
  while (!work_done_.wait_for(lock, kCheckpointInterval, [&] { return running_threads_ == 0; })) {
    lock.unlock();
    checkpoint();
    lock.lock();
  }
  buffers_.free_idle();
}

void Scheduler::wake_a_thread() {
  if (idle_threads_ > 0) {
    work_came_.notify_one();
  } else if (running_threads_ < max_threads_) {
    if (start_thread("blazarr-stream", [self = shared_from_this()] { self->work(); })) {
      ++running_threads_;
    } else {
      max_threads_ = running_threads_;
    }
  }
}

void Scheduler::work() {
  const CancellationScope cancellation(stopped_);
  is_background = true;
  Lock lock(mutex_);
  while (!stopped_) {
    if (step(lock)) continue;
    auto wake = Clock::time_point::max();
    if (!unrecorded_.empty()) wake = record_throttle_.due();
    if (!bands_.empty()) wake = std::min(wake, ripe_throttle_.due());
    ++idle_threads_;
    work_came_.wait_until(lock, wake);
    --idle_threads_;
  }
  --running_threads_;
  work_done_.notify_all();
}

void Scheduler::wait_until(FunctionRef<bool()> done) {
  if (working_for == this) throw ArgumentError("the writer is already at work on this thread");
  Lock lock(mutex_);
  while (!done() && !stopped_) {
    if (!has_threads() && step(lock)) continue;
    work_done_.wait_for(lock, kCheckpointInterval);
    lock.unlock();
    checkpoint();
    lock.lock();
  }
}

bool Scheduler::step(Lock& lock) {
  const Clock::time_point now = Clock::now();
  if (!unrecorded_.empty() && now >= record_throttle_.due()) {
    record_what_is_due(lock);
    return true;
  }
  if (!due_.empty()) {
    const auto entry = due_.front();
    due_.pop_front();
    merge(lock, entry);
    return true;
  }
  if (!bands_.empty() && now >= ripe_throttle_.due() && merge_ripe_bands(lock)) return true;
  if (queue_.empty()) return false;
  place_next(lock);
  return true;
}

void Scheduler::place_next(Lock& lock) {
  Queued next = std::move(queue_.front());
  queue_.pop_front();
  Entry& entry = next.entry->second;
  Delivery& delivery = next.delivery;
  if (entry.busy) return entry.parked.push_back(std::move(delivery));

  Band& band = entry.band;
  Batch& batch = *delivery.batch;
  const std::uint64_t memory = batch.memory();
  std::exception_ptr failure;
  if (band.is_due_with(batch, is_hurried(delivery))) {
    // It stays in the queue's memory, which the merge is about to free.
  } else if (!band.encodes_early(batch) && held_bytes_ + memory <= limits_.held) {
    delivery.held = true;
    held_bytes_ += memory;
    queued_bytes_ -= memory;
  } else {
    failure = attempt(
        lock,
        [&] {
          delivery.spooled_bytes = batch.move_to(band.destination().spool());
          band.destination().count_spooled(delivery.spooled_bytes);
        },
        [&] { queue_.push_front(std::move(next)); });
    if (!failure) queued_bytes_ -= memory;
  }
  band.stop_expecting(is_hurried(delivery));
  if (failure) {
    finish(band.destination(), {&delivery, 1}, failure);
  } else {
    band.add(std::move(delivery));
  }
  review(next.entry);
  if (unfinished_ > limits_.batches && unfinished_hurried_ == 0) hurry_bands();
  announce();
}

void Scheduler::merge(Lock& lock, Bands::iterator entry) {
  Band& band = entry->second.band;
  Destination& destination = band.destination();
  const bool was_costly = band.has_much_waiting() && destination.layout().array().is_sharded();
  std::vector<Delivery> deliveries = band.take();
  const std::exception_ptr failure = attempt(
      lock,
      [&] {
        std::vector<Batch*> batches;
        batches.reserve(deliveries.size());
        for (const Delivery& delivery : deliveries) batches.push_back(delivery.batch.get());
        destination.progress().before_writing();
        for (const auto& [key, is_synced] : Batch::merge(batches, destination.options())) {
          destination.progress().add_key(key, is_synced);
        }
        for (Batch* batch : batches) {
          destination.progress().add(batch->lane(), batch->rows());
          batch->leave_spool();
        }
      },
      [&] {
        band.put_back(std::move(deliveries));
        release(entry);
      });
  finish(destination, deliveries, failure);
  if (!failure) unrecorded_.insert(&destination);
  // Beside such a merge, recording costs nothing, and many rows depend on it.
  if (was_costly) record_throttle_.make_due();
  release(entry);
}

bool Scheduler::merge_ripe_bands(Lock& lock) {
  constexpr std::chrono::milliseconds kLongestRun{100};
  const Throttle::Run run(ripe_throttle_);
  const Clock::time_point now = Clock::now();
  bool merged = false;
  for (auto entry = bands_.begin(); entry != bands_.end();) {
    if (entry->second.busy || !entry->second.band.is_ripe(now)) {
      ++entry;
      continue;
    }
    const BandKey key = entry->first;
    entry->second.busy = merged = true;
    merge(lock, entry);
    if (stopped_ || run.elapsed() > kLongestRun) break;
    entry = bands_.upper_bound(key);
  }
  return merged;
}

void Scheduler::record_what_is_due(Lock& lock) {
  const Throttle::Run run(record_throttle_);
  for (Destination* destination : std::set(unrecorded_)) record(lock, *destination);
  work_done_.notify_all();
}

void Scheduler::record(Lock& lock, Destination& destination) {
  unrecorded_.erase(&destination);
  const std::exception_ptr failure = attempt(
      lock, [&] { destination.progress().save(); }, [&] { unrecorded_.insert(&destination); });
  if (failure) report(destination.failure({}, destination.progress().unsaved(), failure));
}

std::exception_ptr Scheduler::attempt(Lock& lock, FunctionRef<void()> job,
                                      FunctionRef<void()> undo) {
  std::exception_ptr thrown;
  if (!queue_.empty() || !due_.empty()) wake_a_thread();
  const Scheduler* const outer = std::exchange(working_for, this);
  lock.unlock();
  try {
    job();
  } catch (const std::exception& error) {
    // A Python error builds its message under the GIL on first use, which must not be under our
    // lock.
    std::ignore = error.what();
    thrown = std::current_exception();
  } catch (...) {
    thrown = std::current_exception();
  }
  lock.lock();
  working_for = outer;
  if (!thrown || is_background || is_failure(thrown)) return thrown;
  undo();
  std::rethrow_exception(thrown);
}

void Scheduler::review(Bands::iterator entry) {
  if (entry->second.busy) return;
  if (entry->second.band.is_due()) {
    entry->second.busy = true;
    due_.push_back(entry);
  } else if (entry->second.band.is_empty()) {
    bands_.erase(entry);
  }
}

void Scheduler::release(Bands::iterator entry) {
  std::vector<Delivery>& parked = entry->second.parked;
  for (; !parked.empty(); parked.pop_back()) queue_.push_front({entry, std::move(parked.back())});
  entry->second.busy = false;
  review(entry);
}

void Scheduler::finish(Destination& destination, std::span<Delivery> deliveries,
                       const std::exception_ptr& failure) {
  if (failure) report_lost(destination, deliveries, failure);
  for (Delivery& delivery : deliveries) {
    const std::uint64_t memory = delivery.batch->memory();
    delivery.batch.reset();
    if (delivery.held) {
      held_bytes_ -= memory;
    } else {
      queued_bytes_ -= memory;
    }
    if (delivery.spooled_bytes > 0) destination.count_spooled(-delivery.spooled_bytes);
    --unfinished_;
    if (is_hurried(delivery) && --unfinished_hurried_ == 0) work_done_.notify_all();
  }
  announce();
}

// One failure for each run of rows in a lane.
void Scheduler::report_lost(const Destination& destination, std::span<Delivery> deliveries,
                            const std::exception_ptr& failure) {
  std::ranges::sort(deliveries, {}, [](const Delivery& delivery) {
    return std::pair(delivery.batch->lane(), delivery.batch->rows().first);
  });
  for (std::size_t i = 0; i < deliveries.size();) {
    const std::int64_t lane = deliveries[i].batch->lane();
    RowRange rows = deliveries[i].batch->rows();
    for (++i; i < deliveries.size(); ++i) {
      if (deliveries[i].batch->lane() != lane || deliveries[i].batch->rows().first != rows.end)
        break;
      rows.end = deliveries[i].batch->rows().end;
    }
    report(destination.failure(lane, rows, failure));
  }
}

void Scheduler::report(StreamFailure failure) {
  failures_.push_back(std::move(failure));
  has_failures_ = true;
}

// A waiting producer is let go at half the queue, which spares it a wake-up for every buffer.
void Scheduler::announce() {
  if (queued_bytes_ <= limits_.queued / 2 || has_failures_) work_done_.notify_all();
}

}  // namespace blazarr
