// Takes a writer's full buffers to the store, on its threads or on those that call it.
//
// A batch is queued, then placed in its band (in memory or in a spool), then merged, and at last
// recorded. No job waits for another or for a buffer, so the queue always drains.
#pragma once

#include <condition_variable>
#include <deque>
#include <set>
#include <tuple>

#include "stream/band.h"
#include "stream/throttle.h"

namespace blazarr {

// Thread-safe. Its threads keep it alive until `stop`.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  struct Limits {
    int threads = 0;
    // In bytes: of all buffers, of those in the queue, and of those that wait in bands.
    std::uint64_t memory = 0;
    std::uint64_t queued = 0;
    std::uint64_t held = 0;
    // Even a spooled batch takes some memory, so with more than these, all are merged.
    std::int64_t batches = 0;
  };

  // What the scheduler must know of a batch's place in its band.
  struct Place {
    std::int64_t team = 0;
    std::int64_t active_lanes = 0;
    bool finishes_lane = false;
    FunctionRef<BandHistory()> history;
  };

  Scheduler(std::vector<std::shared_ptr<Destination>> destinations, const Limits& limits);

  BufferPool& buffers() { return buffers_; }
  // False also once the system has refused the first thread.
  bool has_threads() const { return max_threads_ > 0; }
  bool has_room() const { return queued_bytes_ <= limits_.queued; }
  bool has_failures() const { return has_failures_; }

  // Never waits.
  void submit(Destination& destination, std::unique_ptr<Batch> batch, const Place& place);
  // Has all that was submitted merged soon.
  void hurry();

  // Does the work that is due, if there is no thread to do it.
  void work_here();
  void wait_for_room();
  // Until what was hurried is committed or has failed.
  void wait_for_hurried();
  // Throws `StreamError` for the failures since the last call.
  void throw_failures();
  // The same, and for those that only other threads were told of.
  void throw_unseen_failures();

  // Abandons what is left to do, and lets the threads end.
  void stop();
  void wait_for_threads();

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Clock = Band::Clock;
  // The first row comes first, so that the oldest bands do.
  using BandKey = std::tuple<std::int64_t, std::int64_t, Destination*>;

  struct Entry {
    Band band;
    // Whether it is being merged, or is about to be.
    bool busy = false;
    // Batches that came up meanwhile. Keeping them in the queue's memory holds the producer back,
    // so that it cannot run far ahead of what is committed.
    std::vector<Delivery> parked = {};
  };
  using Bands = std::map<BandKey, Entry>;

  struct Queued {
    Bands::iterator entry;
    Delivery delivery;
  };

  void hurry_bands();
  void wake_a_thread();
  void work();
  // Works meanwhile, if there is no thread to do it.
  void wait_until(FunctionRef<bool()> done);
  // Does one job that is due, if there is one.
  bool step(Lock& lock);
  void place_next(Lock& lock);
  void merge(Lock& lock, Bands::iterator entry);
  bool merge_ripe_bands(Lock& lock);
  void record_what_is_due(Lock& lock);
  void record(Lock& lock, Destination& destination);

  // Runs `job` unlocked, and returns its failure. If the caller's own thread is interrupted, `undo`
  // runs and the interruption passes on.
  std::exception_ptr attempt(Lock& lock, FunctionRef<void()> job, FunctionRef<void()> undo);
  // Acts on a change to the band, which may erase it.
  void review(Bands::iterator entry);
  void release(Bands::iterator entry);
  void finish(Destination& destination, std::span<Delivery> deliveries,
              const std::exception_ptr& failure);
  void report_lost(const Destination& destination, std::span<Delivery> deliveries,
                   const std::exception_ptr& failure);
  void report(StreamFailure failure);
  // Wakes the callers whose wait is over.
  void announce();
  bool is_hurried(const Delivery& delivery) const { return delivery.ticket <= hurried_ticket_; }

  std::vector<std::shared_ptr<Destination>> destinations_;
  Limits limits_;
  std::atomic<int> max_threads_;
  BufferPool buffers_;

  std::mutex mutex_;
  std::condition_variable work_came_;
  std::condition_variable work_done_;
  Bands bands_;
  std::deque<Queued> queue_;
  std::deque<Bands::iterator> due_;
  std::set<Destination*> unrecorded_;
  std::vector<StreamFailure> failures_;
  // The first failures that each thread was told of.
  std::map<std::thread::id, std::vector<StreamFailure>> told_;
  Throttle record_throttle_;
  Throttle ripe_throttle_;
  std::uint64_t last_ticket_ = 0;
  std::uint64_t hurried_ticket_ = 0;
  std::int64_t unfinished_ = 0;
  std::int64_t unfinished_hurried_ = 0;
  std::uint64_t held_bytes_ = 0;
  int running_threads_ = 0;
  int idle_threads_ = 0;
  // These change under the mutex, and are read without it.
  std::atomic<std::uint64_t> queued_bytes_ = 0;
  std::atomic<bool> has_failures_ = false;
  std::atomic<bool> stopped_ = false;
};

}  // namespace blazarr
