#pragma once

#include <list>
#include <unordered_set>

#include "gpu/upload_batch.h"

namespace blazarr::device {

// Takes one call's chunks to a device. Threads stage them side by side in the open batch, while
// earlier batches are copied and decoded, each on its own stream. Thread-safe.
//
// However it ends, no work is left that could touch the user's memory.
class Uploader {
 public:
  // Fills its pinned memory, and gives the bytes of it that count, or nothing to withdraw.
  using Stage = FunctionRef<std::optional<ByteSpan>(MutableByteSpan)>;

  explicit Uploader(int device) : device_(device), allowance_(device) {}

  int device() const { return device_; }

  // Call this before the uploads of a piece, with an address that no other piece has. If the piece
  // has come before, as after a conflict, that version arrives first.
  void begin_piece(const std::byte* place);

  // False if it was withdrawn. This and `finish` may throw the failure of any earlier upload.
  bool add(Upload upload, std::size_t size, Stage stage);

  // Returns once all that was added has arrived.
  void finish();

 private:
  struct Flight {
    enum class State : std::uint8_t { kOpen, kClosed, kBusy, kLaunched };

    std::uint64_t number = 0;
    Allowance::Grant grant;
    std::unique_ptr<UploadBatch> batch;
    State state = State::kOpen;
    int staging_threads = 0;
  };

  Flight* open_flight() REQUIRES(mutex_);
  bool try_to_open(std::size_t size) REQUIRES(mutex_);
  // These three let go of the mutex while they work or wait.
  void drain() REQUIRES(mutex_);
  // Launches a closed batch, or else finishes a launched one. False if no batch is ready for that.
  bool advance(bool may_block) REQUIRES(mutex_);
  void advance_or_wait() REQUIRES(mutex_);

  int device_;
  Allowance allowance_;
  Mutex mutex_;
  CondVar changed_;
  // Oldest first. Only the newest can be open.
  std::list<Flight> flights_ GUARDED_BY(mutex_);
  std::uint64_t flight_count_ GUARDED_BY(mutex_) = 0;
  std::size_t staging_size_ GUARDED_BY(mutex_) = 0;
  std::unordered_set<const std::byte*> pieces_ GUARDED_BY(mutex_);
  std::exception_ptr failure_ GUARDED_BY(mutex_);
};

}  // namespace blazarr::device
