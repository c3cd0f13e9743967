// Takes a writer's full buffers to the store, on background threads or on the threads that call it.
//
// There are three jobs: place a queued batch in its band, merge a band's batches into the store,
// and record the progress. No job waits for another or for a buffer, so the queue always drains.
//
// A batch (`RowsIn`) is submitted to the queue in `kQueueMemory`. When its turn comes, it goes
//   -> aside, if its band is `kDue` or `kMerging`, and back to the queue after that merge
//   -> to its band, still in `kQueueMemory`, if it makes the band due
//   -> to its band in `kBandMemory`, if that has space and the batch is not better encoded now
//   -> to its band in `kSpool`, otherwise.
// It is finished when its band's merge ends, or when spooling it fails.
//
// A band (`BandState`) is made for its first batch, and erased when it is `kCollecting` and empty.
//   kCollecting -> kDue         a batch or a flush makes `Band::is_due` true
//   kDue        -> kMerging     a thread takes it from `due_`
//   kCollecting -> kMerging     `Band::is_worth_merging`, and the throttle allows it
//   kMerging    -> kCollecting  the merge succeeds, fails or is interrupted
// Only a merge that is interrupted gives its batches back to the band. What makes a band due
// depends on its `Band::Mode` and `Band::Lanes`.
//
// The writer (`StreamWriter::State::Phase`) goes
//   kOpen    -> kClosing        `close` is called, and refuses new rows
//   kClosing -> kClosed         every batch is finished and recorded, and the threads have ended
#pragma once

#include <deque>
#include <set>
#include <tuple>

#include "base/mutex.h"
#include "stream/merge_rules.h"
#include "stream/throttle.h"

namespace blazarr {

// Thread-safe. Its threads keep it alive until `stop`.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  struct Limits {
    int threads = 0;
    // The bytes of all buffers, of those in `kQueueMemory`, and of those in `kBandMemory`.
    std::uint64_t memory = 0;
    std::uint64_t queued = 0;
    std::uint64_t held = 0;
    // Even a spooled batch takes some memory, so more unfinished batches than this cause a flush.
    std::int64_t batches = 0;
  };

  // What the scheduler must know of a batch's place in its band.
  struct BandPosition {
    std::int64_t group = 0;
    std::int64_t active_lanes = 0;
    bool finishes_lane = false;
    FunctionRef<BandHistory()> history;
  };

  Scheduler(std::vector<std::shared_ptr<Destination>> destinations, const Limits& limits);

  BufferPool& buffers() { return buffers_; }
  // This also turns false if the system refuses to start the first thread.
  bool has_threads() const { return max_threads_ > 0; }
  bool queue_has_space() const { return queued_bytes_ <= limits_.queued; }
  bool has_failures() const { return has_failures_; }

  // Never waits.
  void submit(Destination& destination, std::unique_ptr<RowBatch> batch,
              const BandPosition& position);
  // Asks for every batch that has been submitted to be merged soon.
  void request_flush();

  // Does the work that is due, if there is no thread to do it.
  void work_here();
  void wait_for_queue_space();
  // Waits until the batches of the last `request_flush` are merged and recorded, or have failed.
  void wait_for_flush();
  // Throws `StreamError` for the failures since the last call.
  void throw_failures();
  // As `throw_failures`, and includes the failures that were thrown only to other threads.
  void throw_unseen_failures();

  // Abandons what is left to do, and lets the threads end.
  void stop();
  void wait_for_threads();

 private:
  using Clock = Band::Clock;
  // A band's first row, lane group and array. The row comes first, so the oldest bands sort first.
  using BandKey = std::tuple<std::int64_t, std::int64_t, Destination*>;

  enum class BandState : std::uint8_t { kCollecting, kDue, kMerging };

  struct Entry {
    Band band;
    BandState state = BandState::kCollecting;
    // The batches that were set aside until the merge ends. They stay in `kQueueMemory`, which
    // holds the producer back, so that it cannot run far ahead of what is committed.
    std::vector<PendingBatch> set_aside = {};
  };
  using Bands = std::map<BandKey, Entry>;

  struct Queued {
    Bands::iterator entry;
    PendingBatch pending;
  };

  void flush_bands() REQUIRES(mutex_);
  void wake_a_thread() REQUIRES(mutex_);
  // The body of a background thread.
  void work();
  // Does jobs while it waits, if there is no background thread. `done` is called under the lock.
  void wait_until(FunctionRef<bool()> done);

  // Does one job, or returns false if none is due. This and the jobs unlock the mutex for their
  // I/O.
  bool step() REQUIRES(mutex_);
  void place_next() REQUIRES(mutex_);
  void merge(Bands::iterator entry) REQUIRES(mutex_);
  bool merge_worthwhile_bands() REQUIRES(mutex_);
  void record_what_is_due() REQUIRES(mutex_);
  void record(Destination& destination) REQUIRES(mutex_);

  // Runs `job` unlocked, and returns its failure. If a caller's thread is interrupted instead,
  // `undo` runs under the lock, and the interruption is rethrown.
  std::exception_ptr run_unlocked(FunctionRef<void()> job, FunctionRef<void()> undo)
      REQUIRES(mutex_);
  // Makes a collecting band due, or erases it, if a change to it calls for that.
  void update_state(Bands::iterator entry) REQUIRES(mutex_);
  void end_merge(Bands::iterator entry) REQUIRES(mutex_);
  // Frees batches that have been merged, or have failed.
  void finish(Destination& destination, std::span<PendingBatch> batches,
              const std::exception_ptr& failure) REQUIRES(mutex_);
  void report_lost(const Destination& destination, std::span<PendingBatch> batches,
                   const std::exception_ptr& failure) REQUIRES(mutex_);
  void report(StreamFailure failure) REQUIRES(mutex_);
  void wake_producers() REQUIRES(mutex_);
  bool is_in_flush(const PendingBatch& pending) const REQUIRES(mutex_) {
    return pending.sequence <= last_in_flush_;
  }

  std::vector<std::shared_ptr<Destination>> destinations_;
  Limits limits_;
  std::atomic<int> max_threads_;
  BufferPool buffers_;

  Mutex mutex_;
  CondVar work_available_;
  CondVar work_done_;
  Bands bands_ GUARDED_BY(mutex_);
  std::deque<Queued> queue_ GUARDED_BY(mutex_);
  std::deque<Bands::iterator> due_ GUARDED_BY(mutex_);
  std::set<Destination*> unrecorded_ GUARDED_BY(mutex_);
  std::vector<StreamFailure> failures_ GUARDED_BY(mutex_);
  // The first failures that were thrown to each thread.
  std::map<std::thread::id, std::vector<StreamFailure>> thrown_to_ GUARDED_BY(mutex_);
  Throttle record_throttle_ GUARDED_BY(mutex_);
  Throttle merge_throttle_ GUARDED_BY(mutex_);
  // The sequence numbers of the latest batch, and of the last batch that the latest flush includes.
  std::uint64_t last_sequence_ GUARDED_BY(mutex_) = 0;
  std::uint64_t last_in_flush_ GUARDED_BY(mutex_) = 0;
  std::int64_t unfinished_ GUARDED_BY(mutex_) = 0;
  std::int64_t unfinished_in_flush_ GUARDED_BY(mutex_) = 0;
  std::uint64_t held_bytes_ GUARDED_BY(mutex_) = 0;
  int running_threads_ GUARDED_BY(mutex_) = 0;
  int idle_threads_ GUARDED_BY(mutex_) = 0;
  // These change under the mutex, and are read without it.
  std::atomic<std::uint64_t> queued_bytes_ = 0;
  std::atomic<bool> has_failures_ = false;
  std::atomic<bool> stopped_ = false;
};

}  // namespace blazarr
