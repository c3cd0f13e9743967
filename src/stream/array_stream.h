// Gathers the rows of one array: each lane has a buffer, which goes to the scheduler when it is
// full.
#pragma once

#include "base/mutex.h"
#include "engine/device.h"
#include "stream/scheduler.h"

namespace blazarr {

// Thread-safe. A push takes the rows of all its lanes or of none, and holds no lock while it waits.
class ArrayStream {
 public:
  ArrayStream(Array array, Destination& destination, Scheduler& scheduler, std::int64_t buffer_rows,
              std::optional<int> buffer_device);

  const RowLayout& layout() const { return destination_.layout(); }
  std::int64_t committed(std::int64_t lane) const {
    return destination_.progress().committed(lane);
  }

  // `rows` holds one row for each lane, in the array's type and in C order. `index`, if given, must
  // be each lane's next row.
  void push(std::span<const std::int64_t> lanes, std::optional<std::int64_t> index,
            device::Placed<const std::byte> rows);
  // As `push`, but does nothing and returns false if the push would do I/O, wait or throw.
  bool try_push(std::int64_t lane, std::optional<std::int64_t> index, const std::byte* row);

  // Submits the buffers that are not full yet.
  void flush();
  // Flushes, and refuses more rows.
  void close();

 private:
  struct Lane {
    // The rows in the buffer, and the first row that does not fit.
    RowRange rows;
    std::int64_t limit = 0;
    BufferPool::Buffer buffer;
    // If this is not null, the rows are gathered here, and are copied to `buffer` on their way to
    // the store.
    device::Block on_device;
    // When the lane's first row of this chunk came, and when the buffer is submitted even if not
    // full.
    Band::Clock::time_point chunk_begun = {};
    Band::Clock::time_point due = {};
    std::int64_t group = 0;
    // Whether the lane has been pushed to.
    bool active = false;
  };
  // Lanes that share objects.
  struct LaneGroup {
    std::vector<std::int64_t> lanes;
    std::int64_t active = 0;
  };
  // Why a lane cannot take a row now, the most serious reason first.
  enum class Obstacle : std::uint8_t {
    kClosed,
    kOutOfRange,
    kOutOfOrder,
    kNotBegun,
    kQueueFull,
    kNone
  };

  Obstacle obstacle(std::int64_t lane, std::optional<std::int64_t> index) const REQUIRES(mutex_);
  // Throws if the obstacle is the caller's mistake. Otherwise it does, unlocked, what may clear it.
  void clear_obstacle(Obstacle obstacle, std::span<const std::int64_t> lanes, std::int64_t lane,
                      std::optional<std::int64_t> index) REQUIRES(mutex_);
  // Returns the array's present length, or throws if that does not hold `row` either.
  std::int64_t refresh_length(std::int64_t row);
  // Copies the rows of the lanes that gather on a device, without counting them yet. Returns all
  // the rows in host memory, or null if no lane needs them there.
  const std::byte* distribute(std::span<const std::int64_t> lanes,
                              device::Placed<const std::byte> rows, Scratch& downloaded)
      REQUIRES(mutex_);
  // `row` is not used by a lane that gathers on a device.
  void append(std::int64_t number, const std::byte* row) REQUIRES(mutex_);
  void submit(std::int64_t number) REQUIRES(mutex_);
  BandHistory history(const LaneGroup& group, RowRange band) const REQUIRES(mutex_);

  Array array_;
  Destination& destination_;
  Scheduler& scheduler_;
  std::int64_t buffer_rows_;
  std::optional<int> buffer_device_;
  std::size_t row_bytes_;

  Mutex mutex_;
  std::int64_t length_ GUARDED_BY(mutex_);
  std::vector<Lane> lanes_ GUARDED_BY(mutex_);
  std::vector<LaneGroup> groups_ GUARDED_BY(mutex_);
  bool closed_ GUARDED_BY(mutex_) = false;
};

[[noreturn]] void throw_writer_closed();

}  // namespace blazarr
