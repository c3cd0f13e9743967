#include "stream/array_stream.h"

#include <fmt/format.h>

#include "base/arithmetic.h"
#include "base/bytes.h"

namespace blazarr {

namespace {

// A chunk that fills slowly is submitted in parts, each of which takes as long as all before it.
constexpr Band::Clock::duration kLeastBufferAge = std::chrono::seconds(2);

}  // namespace

void throw_writer_closed() { throw ArgumentError("the stream writer is closed"); }

ArrayStream::ArrayStream(Array array, Destination& destination, Scheduler& scheduler,
                         std::int64_t buffer_rows, std::optional<int> buffer_device)
    : array_(std::move(array)),
      destination_(destination),
      scheduler_(scheduler),
      buffer_rows_(buffer_rows),
      buffer_device_(buffer_device),
      row_bytes_(layout().row_bytes()),
      length_(destination.options().grow ? RowLayout::kUnbounded
                                         : layout().array().metadata().shape[layout().axis()]),
      lanes_(layout().lane_count()) {
  for (std::int64_t number = 0; number < std::ssize(lanes_); ++number) {
    Lane& lane = lanes_[number];
    lane.rows.first = lane.rows.end = committed(number);
    const std::int64_t first = layout().first_lane_in_group(number);
    if (first == number) groups_.emplace_back();
    lane.group = first == number ? std::ssize(groups_) - 1 : lanes_[first].group;
    groups_[lane.group].lanes.push_back(number);
  }
}

void ArrayStream::push(std::span<const std::int64_t> lanes, std::optional<std::int64_t> index,
                       device::Placed<const std::byte> rows) {
  const MutexLock lock(mutex_);
  while (true) {
    // Mistakes come first, so that a push that is refused changes nothing.
    std::pair<Obstacle, std::int64_t> first = {Obstacle::kNone, 0};
    for (const std::int64_t lane : lanes) first = std::min(first, {obstacle(lane, index), lane});
    if (first.first == Obstacle::kNone) break;
    clear_obstacle(first.first, lanes, first.second, index);
  }
  Scratch downloaded;
  const std::byte* row = distribute(lanes, rows, downloaded);
  for (const std::int64_t lane : lanes) {
    append(lane, row);
    if (row != nullptr) row += row_bytes_;
  }
}

// A buffer stays on the host or the device that its first row chose, and later rows are copied
// there.
const std::byte* ArrayStream::distribute(std::span<const std::int64_t> lanes,
                                         device::Placed<const std::byte> rows,
                                         Scratch& downloaded) {
  const int chosen = buffer_device_.value_or(rows.device);
  std::vector<device::Copy> copies;
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    Lane& lane = lanes_[lanes[i]];
    if (!lane.buffer) {
      lane.on_device =
          chosen == kHost ? nullptr : device::allocate(chosen, buffer_rows_ * row_bytes_);
    }
    if (!lane.on_device) continue;
    copies.push_back({.from = {rows.data + i * row_bytes_, rows.device},
                      .to = {lane.on_device.get() + lane.rows.count() * row_bytes_,
                             lane.on_device.get_deleter().device}});
  }
  device::copy_each(copies, row_bytes_);
  if (rows.device == kHost) return rows.data;
  if (copies.size() == lanes.size()) return nullptr;
  const MutableByteSpan host_rows = downloaded.reserve(lanes.size() * row_bytes_);
  device::copy(rows, {host_rows.data()}, host_rows.size());
  return host_rows.data();
}

bool ArrayStream::try_push(std::int64_t lane, std::optional<std::int64_t> index,
                           const std::byte* row) {
  if (!mutex_.try_lock()) return false;
  const MutexLock lock(mutex_, std::adopt_lock);
  if (scheduler_.has_failures() || obstacle(lane, index) != Obstacle::kNone) return false;
  if (lanes_[lane].on_device || buffer_device_.value_or(kHost) != kHost) return false;
  if (!scheduler_.has_threads()) {
    const Lane& known = lanes_[lane];
    if (!known.buffer || known.rows.end + 1 == known.limit || Band::Clock::now() >= known.due)
      return false;
  }
  append(lane, row);
  return true;
}

void ArrayStream::flush() {
  const MutexLock lock(mutex_);
  for (std::int64_t lane = 0; lane < std::ssize(lanes_); ++lane) {
    if (lanes_[lane].buffer) submit(lane);
  }
}

void ArrayStream::close() {
  {
    const MutexLock lock(mutex_);
    closed_ = true;
  }
  flush();
}

ArrayStream::Obstacle ArrayStream::obstacle(std::int64_t lane,
                                            std::optional<std::int64_t> index) const {
  const Lane& known = lanes_[lane];
  const std::int64_t row = index.value_or(known.rows.end);
  if (closed_) return Obstacle::kClosed;
  if (row < 0 || row >= length_) return Obstacle::kOutOfRange;
  if (row != known.rows.end) return Obstacle::kOutOfOrder;
  if (known.buffer) return Obstacle::kNone;
  if (!known.active && !destination_.progress().has_begun(lane)) return Obstacle::kNotBegun;
  return scheduler_.queue_has_space() ? Obstacle::kNone : Obstacle::kQueueFull;
}

void ArrayStream::clear_obstacle(Obstacle obstacle, std::span<const std::int64_t> lanes,
                                 std::int64_t lane, std::optional<std::int64_t> index) {
  const std::int64_t next = lanes_[lane].rows.end;
  const std::int64_t row = index.value_or(next);
  if (obstacle == Obstacle::kClosed) throw_writer_closed();
  if (obstacle == Obstacle::kOutOfOrder) {
    throw ArgumentError(fmt::format("row {} is out of order: the next row{} is {}", row,
                                    layout().in_lane(lane), next));
  }
  std::int64_t length = 0;
  {
    const MutexUnlock unlocked(mutex_);
    if (obstacle == Obstacle::kOutOfRange) {
      length = refresh_length(row);
    } else if (obstacle == Obstacle::kNotBegun) {
      destination_.progress().begin(lanes);
    } else {
      scheduler_.wait_for_queue_space();
      scheduler_.throw_failures();
    }
  }
  length_ = std::max(length_, length);
}

// Someone may have made the array longer.
std::int64_t ArrayStream::refresh_length(std::int64_t row) {
  array_.refresh();
  const Shape shape = array_.shape();
  const std::int64_t length = layout().axis() < shape.size() ? shape[layout().axis()] : 0;
  if (row < 0) throw_out_of_bounds(row, layout().axis(), length);
  if (row >= length) {
    throw IndexError(fmt::format(
        "row {} is out of bounds for axis {} with size {}, and the option `grow` is not set", row,
        layout().axis(), length));
  }
  check_regular_grid(array_);
  return length;
}

void ArrayStream::append(std::int64_t number, const std::byte* row) {
  Lane& lane = lanes_[number];
  const auto now = Band::Clock::now();
  if (!lane.buffer) {
    lane.buffer = scheduler_.buffers().take(buffer_rows_ * row_bytes_);
    const std::int64_t first = lane.rows.first;
    const RowRange chunk = layout().chunk_around(first);
    lane.limit = std::min({first + buffer_rows_, chunk.end, length_});
    if (first == chunk.first || !lane.active) lane.chunk_begun = now;
    lane.due = now + std::max(kLeastBufferAge, now - lane.chunk_begun);
    if (!std::exchange(lane.active, true)) ++groups_[lane.group].active;
  }
  if (!lane.on_device)
    copy_bytes({row, row_bytes_}, lane.buffer.get() + lane.rows.count() * row_bytes_);
  if (++lane.rows.end == lane.limit || now >= lane.due) submit(number);
}

void ArrayStream::submit(std::int64_t number) {
  Lane& lane = lanes_[number];
  const LaneGroup& group = groups_[lane.group];
  RowRange band = layout().band_around(lane.rows.first);
  band.end = std::min(band.end, length_);
  const auto history_of_band = [&] {
    mutex_.assume_held();
    return history(group, band);
  };
  scheduler_.submit(
      destination_,
      std::make_unique<RowBatch>(layout(), destination_.options().write, number, lane.rows,
                                 std::move(lane.buffer), std::move(lane.on_device)),
      {.group = lane.group,
       .active_lanes = group.active,
       .finishes_lane = lane.rows.end == band.end,
       .history = history_of_band});
  lane.rows.first = lane.rows.end;
}

// The scheduler asks for this only when it has no rows for the band, so every row that has left its
// buffer is stored.
BandHistory ArrayStream::history(const LaneGroup& group, RowRange band) const {
  BandHistory history = {.lanes = std::ssize(group.lanes)};
  history.capacity = checked_multiply(history.lanes, band.count()).value_or(RowLayout::kUnbounded);
  for (const std::int64_t lane : group.lanes) {
    const std::int64_t submitted = std::clamp(lanes_[lane].rows.first, band.first, band.end);
    history.stored_rows += submitted - band.first;
    if (submitted == band.end) ++history.finished_lanes;
  }
  return history;
}

}  // namespace blazarr
