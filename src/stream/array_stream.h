// The buffers of one array: one for each lane, which goes to the scheduler when it is full.
#pragma once

#include "engine/device.h"
#include "stream/scheduler.h"

namespace blazarr {

// Thread-safe. A push takes the rows of all its lanes or of none, and holds no lock while it waits.
class ArrayStream {
 public:
  ArrayStream(Array array, Destination& destination, Scheduler& scheduler, std::int64_t buffer_rows,
              std::optional<int> buffer_device);

  const RowLayout& layout() const { return destination_.layout(); }
  std::int64_t committed(std::int64_t lane) const;

  // `rows` has one for each lane, in the array's type, in C order. `index`, if given, is checked.
  void push(std::span<const std::int64_t> lanes, std::optional<std::int64_t> index,
            device::Placed<const std::byte> rows);
  // As `push`, if that takes neither I/O nor waiting and has nothing to report. Else false.
  bool try_push(std::int64_t lane, std::optional<std::int64_t> index, const std::byte* row);

  // Submits the buffers that are not full yet.
  void flush();
  // Flushes, and refuses more rows.
  void close();

 private:
  struct Lane {
    // The rows in the buffer, and the row that it has no room for.
    RowRange rows;
    std::int64_t limit = 0;
    BufferPool::Buffer buffer;
    // If it is not null, the rows are gathered here, and reach `buffer` on their way to the store.
    device::Block on_device;
    // When its first row of this chunk came, and when the buffer goes even if it is not full.
    Band::Clock::time_point chunk_begun = {};
    Band::Clock::time_point due = {};
    std::int64_t team = 0;
    bool active = false;
  };
  // Lanes that share objects.
  struct Team {
    std::vector<std::int64_t> lanes;
    std::int64_t active = 0;
  };
  // Why a lane cannot take a row now, from the gravest on.
  enum class Obstacle : std::uint8_t {
    kClosed,
    kOutOfRange,
    kOutOfOrder,
    kNotBegun,
    kNoRoom,
    kNone
  };

  Obstacle obstacle(std::int64_t lane, std::optional<std::int64_t> index) const;
  void overcome(Obstacle obstacle, std::span<const std::int64_t> lanes, std::int64_t lane,
                std::optional<std::int64_t> index, std::unique_lock<std::mutex>& lock);
  // Copies the rows of the lanes that gather on a device, without counting them yet. Gives those of
  // all lanes on the host, if any lane needs them there.
  const std::byte* distribute(std::span<const std::int64_t> lanes,
                              device::Placed<const std::byte> rows, Scratch& downloaded);
  // `row` is not used by a lane that gathers on a device.
  void append(std::int64_t number, const std::byte* row);
  void submit(std::int64_t number);
  BandHistory history(const Team& team, RowRange band) const;

  Array array_;
  Destination& destination_;
  Scheduler& scheduler_;
  std::int64_t buffer_rows_;
  std::optional<int> buffer_device_;
  std::size_t row_bytes_;

  std::mutex mutex_;
  std::int64_t length_;
  std::vector<Lane> lanes_;
  std::vector<Team> teams_;
  bool closed_ = false;
};

[[noreturn]] void throw_writer_closed();

}  // namespace blazarr
