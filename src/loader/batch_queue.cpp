#include "loader/batch_queue.h"

#include <cstdlib>
#include <thread>

#include "loader/batch_builder.h"
#include "runtime/background.h"
#include "runtime/parallel.h"

namespace blazarr::loader {
namespace {

struct Producers {
  std::atomic<int> running = 0;
  std::atomic<bool> exiting = false;
};

// Makes the process wait at its exit until this thread has stopped.
class ExitGuard {
 public:
  ExitGuard() { ++per_process<Producers>().running; }
  ExitGuard(const ExitGuard&) = delete;
  ExitGuard& operator=(const ExitGuard&) = delete;
  ~ExitGuard() { --per_process<Producers>().running; }

  static void check() {
    if (per_process<Producers>().exiting) throw CancelledError("the process is exiting");
  }

 private:
  Interruptible interruptible_{check};
};

}  // namespace

class BatchQueue::Shared {
 public:
  explicit Shared(int prefetch) : prefetch_(prefetch) {}

  void produce(const Tiling& tiling, std::int64_t epoch, std::int64_t first, std::int64_t end) {
    const ExitGuard guard;
    ExitGuard::check();
    const RankShare share(tiling.dataset());
    ShuffleBuffer buffer(tiling, epoch, share.start_of(first));
    for (std::int64_t number = first; number < end; ++number) {
      {
        const MutexLock lock(mutex_);
        wait_with_checkpoints(changed_, mutex_, [&]() REQUIRES(mutex_) {
          return std::ssize(ready_) < std::max(prefetch_, is_awaited_ ? 1 : 0);
        });
      }
      checkpoint();
      LoaderBatch batch =
          build_batch(tiling, buffer, share.start_of(number + 1) - share.start_of(number));
      const MutexLock lock(mutex_);
      ready_.push_back(std::move(batch));
      changed_.notify_all();
    }
  }

  // Returns nothing if the producer has ended without making another.
  std::optional<LoaderBatch> take(const Future& producing) {
    const MutexLock lock(mutex_);
    is_awaited_ = true;
    changed_.notify_all();
    wait_with_checkpoints(changed_, mutex_,
                          [&]() REQUIRES(mutex_) { return !ready_.empty() || producing.done(); });
    is_awaited_ = false;
    if (ready_.empty()) return std::nullopt;
    LoaderBatch batch = std::move(ready_.front());
    ready_.pop_front();
    changed_.notify_all();
    return batch;
  }

 private:
  int prefetch_;
  Mutex mutex_;
  CondVar changed_;
  std::deque<LoaderBatch> ready_ GUARDED_BY(mutex_);
  bool is_awaited_ GUARDED_BY(mutex_) = false;
};

BatchQueue::BatchQueue(std::shared_ptr<const Tiling> tiling, std::int64_t epoch, std::int64_t first,
                       std::int64_t end)
    : shared_(std::make_shared<Shared>(tiling->dataset().options.prefetch)),
      producing_(run_on_new_thread([shared = shared_, tiling = std::move(tiling), epoch, first,
                                    end] { shared->produce(*tiling, epoch, first, end); })) {
  [[maybe_unused]] static const int kRegistered = std::atexit(finish_loading);
}

LoaderBatch BatchQueue::take() {
  if (generation_ != fork_generation()) {
    throw CancelledError("this loop began in the process that forked this one; begin another");
  }
  std::optional<LoaderBatch> batch = shared_->take(producing_);
  if (!batch) producing_.get();
  return std::move(batch).value();
}

void finish_loading() {
  auto& producers = per_process<Producers>();
  producers.exiting = true;
  while (producers.running > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace blazarr::loader
