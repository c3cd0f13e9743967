// Takes one call's chunks to a device, in batches that overlap.
#pragma once

#include <list>
#include <unordered_set>

#include "gpu/coding.h"
#include "gpu/loop_nest.h"

namespace blazarr::device {

// What the device is to do with some staged bytes.
struct Upload {
  struct Move {
    LoopNest nest;
    std::byte* to;
  };

  // Adds a move to the user's side of `piece`.
  void deliver(const Piece& piece, Side from, std::byte* to);
  // The device memory that this upload takes, if `staged` bytes are staged for it.
  std::size_t device_bytes(std::size_t staged) const;

  // If this is not empty, the moves fill their targets with this element, and nothing is staged.
  std::vector<std::byte> fill = {};
  // The bytes are decoded if there is a format, and then unshuffled if the width is over one.
  std::optional<Format> format = {};
  std::size_t shuffle_width = 1;
  std::size_t chunk_size = 0;
  std::size_t scratch = 0;
  std::vector<Move> moves = {};
  std::size_t tables = 0;
};

// Thrown if a GPU could not decode a chunk. Only the CPU can tell whether the chunk is damaged.
struct GpuRefusal : std::exception {};

// Threads stage their chunks concurrently in the open batch, while earlier batches are copied and
// decoded, each on its own stream. Thread-safe.
//
// Once the uploader is destroyed, no work is left that could touch the user's memory.
class Uploader {
 public:
  // Fills the pinned memory that it is given. Returns the part to upload, or nothing to withdraw.
  using Stage = FunctionRef<std::optional<ByteSpan>(MutableByteSpan)>;

  explicit Uploader(int device);
  ~Uploader();

  int device() const { return device_; }

  // Call this before the uploads of a piece, with an address that no other piece has. If the same
  // piece came before, as after a conflict, this waits until the earlier version has arrived.
  void begin_piece(const std::byte* place);

  // False if `stage` withdrew the upload. This and `finish` may throw an earlier upload's failure.
  bool add(Upload upload, std::size_t size, Stage stage);

  // Returns once all that was added has arrived.
  void finish();

 private:
  class Batch;

  struct PendingBatch {
    // A batch is kOpen while it takes uploads, and then kClosed. Once its staging threads are done
    // it becomes kLaunched, and it is removed when it has finished. It is kBusy while a thread
    // launches or finishes it without the mutex.
    enum class State : std::uint8_t { kOpen, kClosed, kBusy, kLaunched };

    std::uint64_t number = 0;
    BudgetShare::Reservation reservation;
    std::unique_ptr<Batch> batch;
    State state = State::kOpen;
    int staging_threads = 0;
  };

  PendingBatch* open_batch() REQUIRES(mutex_);
  bool try_to_open(std::size_t size) REQUIRES(mutex_);
  // These three let go of the mutex while they work or wait.
  void drain() REQUIRES(mutex_);
  // Launches a closed batch, or else finishes a launched one. False if no batch is ready for that.
  bool advance(bool may_block) REQUIRES(mutex_);
  void advance_or_wait() REQUIRES(mutex_);

  int device_;
  BudgetShare budget_share_;
  Mutex mutex_;
  CondVar changed_;
  // Oldest first. Only the newest can be open.
  std::list<PendingBatch> batches_ GUARDED_BY(mutex_);
  std::uint64_t batch_count_ GUARDED_BY(mutex_) = 0;
  std::size_t staging_size_ GUARDED_BY(mutex_) = 0;
  std::unordered_set<const std::byte*> pieces_ GUARDED_BY(mutex_);
  std::exception_ptr failure_ GUARDED_BY(mutex_);
};

}  // namespace blazarr::device
