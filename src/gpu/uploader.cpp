#include "gpu/uploader.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "runtime/parallel.h"

namespace blazarr::device {
namespace {

// Batches start small and grow, so that a small read pins little and a large one starts early.
constexpr std::size_t kFirstStaging = 256 * kKiB;
constexpr std::size_t kStagingGrowth = 4;

}  // namespace

void Uploader::begin_piece(const std::byte* place) {
  const MutexLock lock(mutex_);
  if (!pieces_.insert(place).second) drain();
}

bool Uploader::add(Upload upload, std::size_t size, Stage stage) {
  const MutexLock lock(mutex_);
  PendingBatch* pending = nullptr;
  std::optional<MutableByteSpan> buffer;
  while (!buffer) {
    if (failure_) std::rethrow_exception(failure_);
    pending = open_batch();
    if (pending != nullptr) {
      buffer = pending->batch->reserve(upload, size);
      if (!buffer) pending->state = PendingBatch::State::kClosed;
    } else if (!advance(false) && !try_to_open(size)) {
      advance_or_wait();
    }
  }

  ++pending->staging_threads;
  std::optional<ByteSpan> bytes;
  std::exception_ptr thrown;
  try {
    const MutexUnlock unlocked(mutex_);
    bytes = stage(*buffer);
  } catch (...) {
    thrown = std::current_exception();
  }
  --pending->staging_threads;
  changed_.notify_all();
  if (thrown) std::rethrow_exception(thrown);
  if (bytes) pending->batch->add(std::move(upload), *bytes);
  if (pending->state == PendingBatch::State::kClosed) advance(false);
  return bytes.has_value();
}

void Uploader::finish() {
  const MutexLock lock(mutex_);
  drain();
}

Uploader::PendingBatch* Uploader::open_batch() {
  const bool is_open = !batches_.empty() && batches_.back().state == PendingBatch::State::kOpen;
  return is_open ? &batches_.back() : nullptr;
}

bool Uploader::try_to_open(std::size_t size) {
  BudgetShare::Reservation reservation = budget_share_.try_take(batch_bytes());
  if (!reservation) return false;
  staging_size_ =
      std::min(std::max({kFirstStaging, size, staging_size_ * kStagingGrowth}), staging_bytes());
  auto batch = std::make_unique<UploadBatch>(device_, std::max(staging_size_, size));
  batches_.push_back(
      {.number = batch_count_++, .reservation = std::move(reservation), .batch = std::move(batch)});
  changed_.notify_all();
  return true;
}

void Uploader::drain() {
  if (PendingBatch* const pending = open_batch()) pending->state = PendingBatch::State::kClosed;
  const std::uint64_t end = batch_count_;
  while (!failure_ && !batches_.empty() && batches_.front().number < end) advance_or_wait();
  if (failure_) std::rethrow_exception(failure_);
}

bool Uploader::advance(bool may_block) {
  using State = PendingBatch::State;
  try {
    auto pending = std::ranges::find_if(batches_, [](const PendingBatch& candidate) {
      return candidate.state == State::kClosed && candidate.staging_threads == 0;
    });
    const bool launches = pending != batches_.end();
    if (!launches) pending = std::ranges::find(batches_, State::kLaunched, &PendingBatch::state);
    if (pending == batches_.end() || !(launches || may_block || pending->batch->is_done())) {
      return false;
    }
    pending->state = State::kBusy;
    if (launches) {
      const MutexUnlock unlocked(mutex_);
      pending->batch->launch();
    } else {
      const MutexUnlock unlocked(mutex_);
      pending->batch->finish();
      pending->batch.reset();
    }
    pending->state = State::kLaunched;
    if (!launches) batches_.erase(pending);
  } catch (...) {
    if (!failure_) failure_ = std::current_exception();
    changed_.notify_all();
    throw;
  }
  changed_.notify_all();
  return true;
}

void Uploader::advance_or_wait() {
  if (!advance(true)) changed_.wait_until(mutex_, CondVar::Clock::now() + kCheckpointInterval);
  const MutexUnlock unlocked(mutex_);
  checkpoint();
}

}  // namespace blazarr::device
