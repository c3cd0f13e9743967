#include "stream/array_stream.h"

#include <fmt/format.h>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/text.h"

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
      length_(destination.options().grow ? RowLayout::kEndless
                                         : layout().array().metadata().shape[layout().axis()]),
      lanes_(layout().lane_count()) {
  for (std::int64_t number = 0; number < std::ssize(lanes_); ++number) {
    Lane& lane = lanes_[number];
    lane.rows.first = lane.rows.end = committed(number);
    const std::int64_t leader = layout().team_leader(number);
    if (leader == number) teams_.emplace_back();
    lane.team = leader == number ? std::ssize(teams_) - 1 : lanes_[leader].team;
    teams_[lane.team].lanes.push_back(number);
  }
}

std::int64_t ArrayStream::committed(std::int64_t lane) const {
  return destination_.progress().committed(lane);
}

void ArrayStream::push(std::span<const std::int64_t> lanes, std::optional<std::int64_t> index,
                       device::Placed<const std::byte> rows) {
  std::unique_lock lock(mutex_);
  while (true) {
    // Mistakes come first, so that a push that is refused changes nothing.
    std::pair<Obstacle, std::int64_t> first = {Obstacle::kNone, 0};
    for (const std::int64_t lane : lanes) first = std::min(first, {obstacle(lane, index), lane});
    if (first.first == Obstacle::kNone) break;
    overcome(first.first, lanes, first.second, index, lock);
  }
  Scratch downloaded;
  const std::byte* row = distribute(lanes, rows, downloaded);
  for (const std::int64_t lane : lanes) {
    append(lane, row);
    if (row != nullptr) row += row_bytes_;
  }
}

// A buffer is where its first row chose, and later rows are brought there.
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
  const MutableByteSpan room = downloaded.reserve(lanes.size() * row_bytes_);
  device::copy(rows, {room.data()}, room.size());
  return room.data();
}

bool ArrayStream::try_push(std::int64_t lane, std::optional<std::int64_t> index,
                           const std::byte* row) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || scheduler_.has_failures() || obstacle(lane, index) != Obstacle::kNone) return false;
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
  const std::lock_guard lock(mutex_);
  for (std::int64_t lane = 0; lane < std::ssize(lanes_); ++lane) {
    if (lanes_[lane].buffer) submit(lane);
  }
}

void ArrayStream::close() {
  {
    const std::lock_guard lock(mutex_);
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
  return scheduler_.has_room() ? Obstacle::kNone : Obstacle::kNoRoom;
}

// Throws, or does what may clear the way.
void ArrayStream::overcome(Obstacle obstacle, std::span<const std::int64_t> lanes,
                           std::int64_t lane, std::optional<std::int64_t> index,
                           std::unique_lock<std::mutex>& lock) {
  const std::int64_t next = lanes_[lane].rows.end;
  const std::int64_t row = index.value_or(next);
  lock.unlock();
  std::int64_t length = 0;
  if (obstacle == Obstacle::kClosed) throw_writer_closed();
  if (obstacle == Obstacle::kOutOfOrder) {
    throw ArgumentError(fmt::format("row {} is out of order: the next row{} is {}", row,
                                    layout().in_lane(lane), next));
  }
  if (obstacle == Obstacle::kOutOfRange) {
    // Someone may have made the array longer.
    array_.refresh();
    const Shape shape = array_.shape();
    if (layout().axis() < shape.size()) length = shape[layout().axis()];
    if (row < 0) throw_out_of_bounds(row, layout().axis(), length);
    if (row >= length) {
      throw IndexError(fmt::format(
          "row {} is out of bounds for axis {} with size {}, and the option `grow` is not set", row,
          layout().axis(), length));
    }
    check_regular_grid(array_);
  } else if (obstacle == Obstacle::kNotBegun) {
    destination_.progress().begin(lanes);
  } else {
    scheduler_.wait_for_room();
    scheduler_.throw_failures();
  }
  lock.lock();
  length_ = std::max(length_, length);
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
    if (!std::exchange(lane.active, true)) ++teams_[lane.team].active;
  }
  if (!lane.on_device)
    copy_bytes({row, row_bytes_}, lane.buffer.get() + lane.rows.count() * row_bytes_);
  if (++lane.rows.end == lane.limit || now >= lane.due) submit(number);
}

void ArrayStream::submit(std::int64_t number) {
  Lane& lane = lanes_[number];
  const Team& team = teams_[lane.team];
  RowRange band = layout().band_around(lane.rows.first);
  band.end = std::min(band.end, length_);
  const auto history_of_band = [&] { return history(team, band); };
  scheduler_.submit(
      destination_,
      std::make_unique<Batch>(layout(), destination_.options().write, number, lane.rows,
                              std::move(lane.buffer), std::move(lane.on_device)),
      {.team = lane.team,
       .active_lanes = team.active,
       .finishes_lane = lane.rows.end == band.end,
       .history = history_of_band});
  lane.rows.first = lane.rows.end;
}

// It is asked for only when no rows wait for the band, so what is not in a buffer is stored.
BandHistory ArrayStream::history(const Team& team, RowRange band) const {
  BandHistory history = {.lanes = std::ssize(team.lanes)};
  history.capacity = checked_multiply(history.lanes, band.count()).value_or(RowLayout::kEndless);
  for (const std::int64_t lane : team.lanes) {
    const std::int64_t submitted = std::clamp(lanes_[lane].rows.first, band.first, band.end);
    history.stored_rows += submitted - band.first;
    if (submitted == band.end) ++history.finished_lanes;
  }
  return history;
}

}  // namespace blazarr
