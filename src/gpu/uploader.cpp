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
  Flight* flight = nullptr;
  std::optional<MutableByteSpan> room;
  while (!room) {
    if (failure_) std::rethrow_exception(failure_);
    flight = open_flight();
    if (flight != nullptr) {
      room = flight->batch->reserve(upload, size);
      if (!room) flight->state = Flight::State::kClosed;
    } else if (!advance(false) && !try_to_open(size)) {
      advance_or_wait();
    }
  }

  ++flight->staging_threads;
  std::optional<ByteSpan> bytes;
  std::exception_ptr thrown;
  try {
    const MutexUnlock unlocked(mutex_);
    bytes = stage(*room);
  } catch (...) {
    thrown = std::current_exception();
  }
  --flight->staging_threads;
  changed_.notify_all();
  if (thrown) std::rethrow_exception(thrown);
  if (bytes) flight->batch->add(std::move(upload), *bytes);
  if (flight->state == Flight::State::kClosed) advance(false);
  return bytes.has_value();
}

void Uploader::finish() {
  const MutexLock lock(mutex_);
  drain();
}

Uploader::Flight* Uploader::open_flight() {
  const bool is_open = !flights_.empty() && flights_.back().state == Flight::State::kOpen;
  return is_open ? &flights_.back() : nullptr;
}

bool Uploader::try_to_open(std::size_t size) {
  Allowance::Grant grant = allowance_.try_take(batch_bytes());
  if (!grant) return false;
  staging_size_ =
      std::min(std::max({kFirstStaging, size, staging_size_ * kStagingGrowth}), staging_bytes());
  auto batch = std::make_unique<UploadBatch>(device_, std::max(staging_size_, size));
  flights_.push_back(
      {.number = flight_count_++, .grant = std::move(grant), .batch = std::move(batch)});
  changed_.notify_all();
  return true;
}

void Uploader::drain() {
  if (Flight* const flight = open_flight()) flight->state = Flight::State::kClosed;
  const std::uint64_t end = flight_count_;
  while (!failure_ && !flights_.empty() && flights_.front().number < end) advance_or_wait();
  if (failure_) std::rethrow_exception(failure_);
}

bool Uploader::advance(bool may_block) {
  using State = Flight::State;
  try {
    auto flight = std::ranges::find_if(flights_, [](const Flight& candidate) {
      return candidate.state == State::kClosed && candidate.staging_threads == 0;
    });
    const bool launches = flight != flights_.end();
    if (!launches) flight = std::ranges::find(flights_, State::kLaunched, &Flight::state);
    if (flight == flights_.end() || !(launches || may_block || flight->batch->is_done())) {
      return false;
    }
    flight->state = State::kBusy;
    if (launches) {
      const MutexUnlock unlocked(mutex_);
      flight->batch->launch();
    } else {
      const MutexUnlock unlocked(mutex_);
      flight->batch->finish();
      flight->batch.reset();
    }
    flight->state = State::kLaunched;
    if (!launches) flights_.erase(flight);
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
