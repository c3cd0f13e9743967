#include "gpu/uploader.h"

#include <algorithm>
#include <map>

#include "base/arithmetic.h"
#include "gpu/kernel_launch.h"
#include "runtime/parallel.h"
#include "runtime/trace.h"

namespace blazarr::device {
namespace {

// Batches start small and grow, so that a small read pins little and a large one starts early.
constexpr std::size_t kFirstStaging = 256 * kKiB;
constexpr std::size_t kStagingGrowth = 4;

// The chunk's address in the user's memory, if decoding or unshuffling can write it straight there.
std::byte* place_of_whole(const Upload& upload) {
  if (upload.moves.size() != 1) return nullptr;
  const auto& [nest, base] = upload.moves[0];
  std::byte* const to = base + nest.to_offset;
  const bool is_whole = nest.levels.empty() && std::cmp_equal(nest.run, upload.chunk_size);
  return is_whole && reinterpret_cast<std::uintptr_t>(to) % kCodingAlignment == 0 ? to : nullptr;
}

// The device memory for the intermediate results of decoding and unshuffling.
std::size_t working_bytes(const Upload& upload) {
  const int steps = (upload.format ? 1 : 0) + (upload.shuffle_width > 1 ? 1 : 0);
  const int kept = steps - (steps > 0 && place_of_whole(upload) != nullptr ? 1 : 0);
  return kept * round_up(upload.chunk_size, kCodingAlignment);
}

}  // namespace

void Upload::deliver(const Piece& piece, Side from, std::byte* to) {
  moves.push_back({LoopNest(piece, from, Side::kUser), to});
  tables += table_bytes(piece);
}

std::size_t Upload::device_bytes(std::size_t staged) const {
  return round_up(staged, kCodingAlignment) + working_bytes(*this) + scratch + tables;
}

// Chunks that go to a device together: one copy, then decoding, unshuffling and scattering. Not
// thread-safe, except that threads may fill the memory from `reserve` concurrently.
class Uploader::Batch {
 public:
  Batch(int device, std::size_t staging_size)
      : queue_(device), staging_(queue_.take(Memory::kPinned, staging_size), staging_size) {}

  // Pinned memory for an upload's bytes, or nothing if the batch is too full for it.
  std::optional<MutableByteSpan> reserve(const Upload& upload, std::size_t size) {
    const std::size_t at = round_up(staged_, kCodingAlignment);
    const std::size_t total = device_bytes_ + upload.device_bytes(size);
    if (at + size > staging_.size() || (device_bytes_ > 0 && total > batch_bytes())) return {};
    staged_ = at + size;
    device_bytes_ = total;
    return staging_.subspan(at, size);
  }

  // `bytes` start at a multiple of `kCodingAlignment` in what was reserved.
  void add(Upload upload, ByteSpan bytes) { entries_.push_back({std::move(upload), bytes}); }

  void launch() {
    const trace::Span span(trace::Stage::kCopy);
    trace::count(trace::Counter::kBytesToGpu, staged_);
    const std::byte* const staged = queue_.upload(staging_.first(staged_));
    std::size_t working = 0;
    for (const Entry& entry : entries_) working += working_bytes(entry.upload);
    std::byte* buffer = queue_.take(Memory::kDevice, working);

    KernelLaunch unshuffling;
    KernelLaunch delivering;
    for (const auto& [upload, bytes] : entries_) {
      const std::size_t size = upload.chunk_size;
      std::byte* const whole = place_of_whole(upload);
      const auto next_chunk = [&](bool is_last_step) {
        if (is_last_step && whole != nullptr) return whole;
        return std::exchange(buffer, buffer + round_up(size, kCodingAlignment));
      };
      const std::byte* chunk = staged + (bytes.data() - staging_.data());
      if (upload.format) {
        std::byte* const decoded = next_chunk(upload.shuffle_width == 1);
        coders_.try_emplace({*upload.format, size}, *upload.format, Direction::kDecode, size)
            .first->second.add({std::exchange(chunk, decoded), bytes.size()}, decoded);
      }
      if (upload.shuffle_width > 1) {
        std::byte* const elements = next_chunk(true);
        unshuffling.rearrange(Action::kUnshuffle, std::exchange(chunk, elements), elements, size,
                              upload.shuffle_width);
      }
      if (chunk == whole) continue;
      for (const Upload::Move& move : upload.moves) {
        if (upload.fill.empty()) {
          delivering.copy(move.nest, chunk, move.to);
        } else {
          delivering.fill(move.nest, upload.fill, move.to);
        }
      }
    }
    for (auto& [kind, coder] : coders_) coder.launch(queue_);
    unshuffling.launch(queue_);
    delivering.launch(queue_);
  }

  bool is_done() const { return queue_.stream().is_done(); }

  // Throws `GpuRefusal`.
  void finish() {
    const trace::Span span(trace::Stage::kWait);
    queue_.stream().finish();
    for (const auto& [kind, coder] : coders_) {
      for (std::size_t i = 0; i < coder.count(); ++i) {
        if (!coder.result(i)) throw GpuRefusal();
      }
      trace::count(trace::Counter::kGpuDecoded, coder.count());
    }
  }

 private:
  struct Entry {
    Upload upload;
    ByteSpan bytes;
  };

  std::vector<Entry> entries_;
  std::map<std::pair<Format, std::size_t>, BatchCoder> coders_;
  Queue queue_;
  MutableByteSpan staging_;
  std::size_t staged_ = 0;
  std::size_t device_bytes_ = 0;
};

Uploader::Uploader(int device) : device_(device), budget_share_(device) {}

Uploader::~Uploader() = default;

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
  auto batch = std::make_unique<Batch>(device_, std::max(staging_size_, size));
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
