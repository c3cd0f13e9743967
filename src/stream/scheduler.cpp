#include "stream/scheduler.h"

#include <algorithm>
#include <utility>

#include "os/thread.h"
#include "runtime/loop.h"
#include "runtime/parallel.h"

namespace blazarr {
namespace {

// A band that fills within this time is written once, and not again each time it doubles.
constexpr std::chrono::milliseconds kGracePeriod{250};

// The scheduler whose job this thread is in. A signal handler that runs there must not wait for it.
constinit thread_local const Scheduler* working_for = nullptr;
constinit thread_local bool is_background = false;

// Tells a failure from an interruption, which on a caller's thread is whatever its poll throws.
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
      merge_throttle_(has_threads()) {}

void Scheduler::submit(Destination& destination, std::unique_ptr<RowBatch> batch,
                       const BandPosition& position) {
  const BandKey key(destination.layout().band_around(batch->rows().first).first, position.group,
                    &destination);
  const MutexLock lock(mutex_);
  auto entry = bands_.find(key);
  if (entry == bands_.end()) {
    // Without threads, nothing would notice that the grace period has ended.
    const Band::GracePeriod grace = {.bytes = has_threads() ? limits_.memory / 2 : 0,
                                     .until = Clock::now() + kGracePeriod};
    entry = bands_.emplace(key, Entry{.band = Band(destination, position.history(), grace)}).first;
  }
  entry->second.band.expect(position.finishes_lane, position.active_lanes);
  queued_bytes_ += batch->memory();
  ++unfinished_;
  queue_.push_back({entry, {.batch = std::move(batch), .sequence = ++last_sequence_}});
  wake_a_thread();
}

void Scheduler::request_flush() {
  const MutexLock lock(mutex_);
  flush_bands();
}

void Scheduler::flush_bands() {
  last_in_flush_ = last_sequence_;
  unfinished_in_flush_ = unfinished_;
  for (auto entry = bands_.begin(); entry != bands_.end();) {
    entry->second.band.request_flush();
    update_state(entry++);
  }
  if (!due_.empty()) wake_a_thread();
}

void Scheduler::work_here() {
  const MutexLock lock(mutex_);
  while (!has_threads() && working_for != this && step()) {
  }
}

void Scheduler::wait_for_queue_space() {
  wait_until([&] { return queue_has_space() || has_failures(); });
}

void Scheduler::wait_for_flush() {
  wait_until([&] {
    mutex_.assume_held();
    return unfinished_in_flush_ == 0 && !record_throttle_.is_running();
  });
  const MutexLock lock(mutex_);
  // Every array is recorded, since a record that failed is retried only here or after more rows.
  for (const std::shared_ptr<Destination>& destination : destinations_) record(*destination);
}

void Scheduler::throw_failures() {
  if (!has_failures_) return;
  const MutexLock lock(mutex_);
  has_failures_ = false;
  if (failures_.empty()) return;
  thrown_to_.try_emplace(std::this_thread::get_id(), failures_);
  throw StreamError(std::exchange(failures_, {}));
}

void Scheduler::throw_unseen_failures() {
  {
    const MutexLock lock(mutex_);
    for (const auto& [thread, failures] : thrown_to_) {
      if (thread == std::this_thread::get_id()) continue;
      for (const StreamFailure& failure : failures) report(failure);
    }
  }
  throw_failures();
}

void Scheduler::stop() {
  const MutexLock lock(mutex_);
  stopped_ = true;
  work_available_.notify_all();
}

void Scheduler::wait_for_threads() {
  const MutexLock lock(mutex_);
  wait_with_checkpoints(work_done_, mutex_,
                        [&]() REQUIRES(mutex_) { return running_threads_ == 0; });
  buffers_.free_idle();
}

void Scheduler::wake_a_thread() {
  if (idle_threads_ > 0) {
    work_available_.notify_one();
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
  const MutexLock lock(mutex_);
  while (!stopped_) {
    if (step()) continue;
    auto wake = Clock::time_point::max();
    if (!unrecorded_.empty()) wake = record_throttle_.due();
    if (!bands_.empty()) wake = std::min(wake, merge_throttle_.due());
    ++idle_threads_;
    // Built for a glibc before 2.30, a wait converts its deadline, and the latest would overflow.
    if (wake == Clock::time_point::max()) {
      work_available_.wait(mutex_);
    } else {
      work_available_.wait_until(mutex_, wake);
    }
    --idle_threads_;
  }
  --running_threads_;
  work_done_.notify_all();
}

void Scheduler::wait_until(FunctionRef<bool()> done) {
  if (working_for == this) throw ArgumentError("the writer is already at work on this thread");
  const MutexLock lock(mutex_);
  while (!done() && !stopped_) {
    if (!has_threads() && step()) continue;
    work_done_.wait_until(mutex_, Clock::now() + kCheckpointInterval);
    const MutexUnlock unlocked(mutex_);
    checkpoint();
  }
}

bool Scheduler::step() {
  const Clock::time_point now = Clock::now();
  if (!unrecorded_.empty() && now >= record_throttle_.due()) {
    record_what_is_due();
    return true;
  }
  if (!due_.empty()) {
    const auto entry = due_.front();
    due_.pop_front();
    merge(entry);
    return true;
  }
  if (!bands_.empty() && now >= merge_throttle_.due() && merge_worthwhile_bands()) return true;
  if (queue_.empty()) return false;
  place_next();
  return true;
}

void Scheduler::place_next() {
  Queued next = std::move(queue_.front());
  queue_.pop_front();
  Entry& entry = next.entry->second;
  PendingBatch& pending = next.pending;
  if (entry.state != BandState::kCollecting) return entry.set_aside.push_back(std::move(pending));

  Band& band = entry.band;
  RowBatch& batch = *pending.batch;
  const std::uint64_t memory = batch.memory();
  std::exception_ptr failure;
  if (band.is_due_with(batch, is_in_flush(pending))) {
    // It stays in the queue's memory, which the merge is about to free.
  } else if (!band.encodes_early(batch) && held_bytes_ + memory <= limits_.held) {
    pending.rows_in = RowsIn::kBandMemory;
    held_bytes_ += memory;
    queued_bytes_ -= memory;
  } else {
    failure = run_unlocked(
        [&] {
          batch.move_to_spool(band.destination().spool());
          band.destination().count_spooled(batch.spooled_bytes());
        },
        [&] {
          mutex_.assume_held();
          queue_.push_front(std::move(next));
        });
    if (!failure) {
      pending.rows_in = RowsIn::kSpool;
      queued_bytes_ -= memory;
    }
  }
  band.stop_expecting(is_in_flush(pending));
  if (failure) {
    finish(band.destination(), {&pending, 1}, failure);
  } else {
    band.add(std::move(pending));
  }
  update_state(next.entry);
  if (unfinished_ > limits_.batches && unfinished_in_flush_ == 0) flush_bands();
  wake_producers();
}

void Scheduler::merge(Bands::iterator entry) {
  entry->second.state = BandState::kMerging;
  Band& band = entry->second.band;
  Destination& destination = band.destination();
  const bool was_costly = band.has_much_waiting() && destination.layout().array().is_sharded();
  std::vector<PendingBatch> taken = band.take();
  const std::exception_ptr failure = run_unlocked(
      [&] {
        std::vector<RowBatch*> batches;
        batches.reserve(taken.size());
        for (const PendingBatch& pending : taken) batches.push_back(pending.batch.get());
        destination.progress().check_epoch();
        for (const auto& [key, is_synced] : RowBatch::merge(batches, destination.options())) {
          destination.progress().add_key(key, is_synced);
        }
        for (RowBatch* batch : batches) {
          destination.progress().add(batch->lane(), batch->rows());
          batch->release_spool();
        }
      },
      [&] {
        mutex_.assume_held();
        band.put_back(std::move(taken));
        end_merge(entry);
      });
  finish(destination, taken, failure);
  if (!failure) unrecorded_.insert(&destination);
  // Recording is cheap beside a costly merge, and commits many rows.
  if (was_costly) record_throttle_.make_due();
  end_merge(entry);
}

bool Scheduler::merge_worthwhile_bands() {
  constexpr std::chrono::milliseconds kLongestRun{100};
  const Throttle::Run run(merge_throttle_);
  const Clock::time_point now = Clock::now();
  bool merged = false;
  for (auto entry = bands_.begin(); entry != bands_.end();) {
    if (entry->second.state != BandState::kCollecting ||
        !entry->second.band.is_worth_merging(now)) {
      ++entry;
      continue;
    }
    const BandKey key = entry->first;
    merged = true;
    merge(entry);
    if (stopped_ || run.elapsed() > kLongestRun) break;
    entry = bands_.upper_bound(key);
  }
  return merged;
}

void Scheduler::record_what_is_due() {
  const Throttle::Run run(record_throttle_);
  for (Destination* destination : std::set(unrecorded_)) record(*destination);
  work_done_.notify_all();
}

void Scheduler::record(Destination& destination) {
  unrecorded_.erase(&destination);
  const auto undo = [&] {
    mutex_.assume_held();
    unrecorded_.insert(&destination);
  };
  const std::exception_ptr failure = run_unlocked([&] { destination.progress().save(); }, undo);
  if (failure) report(destination.failure({}, destination.progress().unsaved(), failure));
}

std::exception_ptr Scheduler::run_unlocked(FunctionRef<void()> job, FunctionRef<void()> undo) {
  std::exception_ptr thrown;
  if (!queue_.empty() || !due_.empty()) wake_a_thread();
  const Scheduler* const outer = std::exchange(working_for, this);
  {
    const MutexUnlock unlocked(mutex_);
    try {
      job();
    } catch (const std::exception& error) {
      // A Python error builds its message on first use, under the GIL. That must not happen while
      // the mutex is held.
      std::ignore = error.what();
      thrown = std::current_exception();
    } catch (...) {
      thrown = std::current_exception();
    }
  }
  working_for = outer;
  if (!thrown || is_background || is_failure(thrown)) return thrown;
  undo();
  std::rethrow_exception(thrown);
}

void Scheduler::update_state(Bands::iterator entry) {
  if (entry->second.state != BandState::kCollecting) return;
  if (entry->second.band.is_due()) {
    entry->second.state = BandState::kDue;
    due_.push_back(entry);
  } else if (entry->second.band.is_empty()) {
    bands_.erase(entry);
  }
}

void Scheduler::end_merge(Bands::iterator entry) {
  std::vector<PendingBatch>& aside = entry->second.set_aside;
  for (; !aside.empty(); aside.pop_back()) queue_.push_front({entry, std::move(aside.back())});
  entry->second.state = BandState::kCollecting;
  update_state(entry);
}

void Scheduler::finish(Destination& destination, std::span<PendingBatch> batches,
                       const std::exception_ptr& failure) {
  if (failure) report_lost(destination, batches, failure);
  for (PendingBatch& pending : batches) {
    const std::uint64_t memory = pending.batch->memory();
    const std::int64_t spooled = pending.batch->spooled_bytes();
    // The buffer returns to the pool before a producer can see that the queue has space.
    pending.batch.reset();
    if (pending.rows_in == RowsIn::kQueueMemory) queued_bytes_ -= memory;
    if (pending.rows_in == RowsIn::kBandMemory) held_bytes_ -= memory;
    if (pending.rows_in == RowsIn::kSpool) destination.count_spooled(-spooled);
    --unfinished_;
    if (is_in_flush(pending) && --unfinished_in_flush_ == 0) work_done_.notify_all();
  }
  wake_producers();
}

// Reports one failure for each run of consecutive rows in a lane.
void Scheduler::report_lost(const Destination& destination, std::span<PendingBatch> batches,
                            const std::exception_ptr& failure) {
  std::ranges::sort(batches, {}, [](const PendingBatch& pending) {
    return std::pair(pending.batch->lane(), pending.batch->rows().first);
  });
  for (std::size_t i = 0; i < batches.size();) {
    const std::int64_t lane = batches[i].batch->lane();
    RowRange rows = batches[i].batch->rows();
    for (++i; i < batches.size(); ++i) {
      if (batches[i].batch->lane() != lane || batches[i].batch->rows().first != rows.end) break;
      rows.end = batches[i].batch->rows().end;
    }
    report(destination.failure(lane, rows, failure));
  }
}

void Scheduler::report(StreamFailure failure) {
  failures_.push_back(std::move(failure));
  has_failures_ = true;
}

// A waiting producer is woken when the queue is half empty, which saves a wake-up for every buffer.
void Scheduler::wake_producers() {
  if (queued_bytes_ <= limits_.queued / 2 || has_failures_) work_done_.notify_all();
}

}  // namespace blazarr
