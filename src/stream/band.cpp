#include "stream/band.h"

#include <utility>

#include "base/arithmetic.h"

namespace blazarr {
namespace {

// With less, the cost of a merge is that of its system calls, and not of its bytes.
constexpr std::uint64_t kLargeBytes = kMiB;

// How long a lane that has moved on waits for the others before its rows are merged without theirs.
constexpr std::chrono::seconds kPatience{1};

}  // namespace

Band::Band(Destination& destination, const BandHistory& history, const Leeway& leeway)
    : destination_(destination), history_(history), leeway_(leeway) {}

void Band::expect(bool finishes_lane, std::int64_t active_lanes) {
  ++expected_;
  if (active_lanes > active_lanes_ && history_.finished_lanes > 0) staggered_ = true;
  active_lanes_ = active_lanes;
  if (!finishes_lane) return;
  ++history_.finished_lanes;
  if (!blocking_since_) blocking_since_ = Clock::now();
}

void Band::hurry() {
  hurried_ = true;
  awaited_ = expected_;
}

void Band::stop_expecting(bool hurried) {
  --expected_;
  if (hurried) --awaited_;
}

void Band::add(Delivery delivery) {
  waiting_rows_ += delivery.batch->rows().count();
  waiting_.push_back(std::move(delivery));
}

bool Band::is_due_with(const Batch& batch, bool hurried) const {
  return is_due(expected_ - 1, awaited_ - (hurried ? 1 : 0), waiting_rows_ + batch.rows().count());
}

bool Band::is_due(std::int64_t expected, std::int64_t awaited, std::int64_t waiting_rows) const {
  if (waiting_rows == 0) return false;
  if (hurried_ && awaited == 0) return true;
  if (expected == 0 && history_.finished_lanes >= (staggered_ ? history_.lanes : active_lanes_)) {
    return true;
  }
  const RowLayout& layout = destination_.layout();
  return is_large(waiting_rows) && doubles(waiting_rows) &&
         waiting_rows >= layout.most_rows_in_chunk() * layout.most_lanes_in_chunk() &&
         !may_wait(waiting_rows, Clock::now());
}

bool Band::is_ripe(Clock::time_point now) const {
  if (waiting_rows_ == 0) return false;
  if (blocking_since_ && now - *blocking_since_ >= kPatience) return true;
  if (expected_ > 0 || may_wait(waiting_rows_, now)) return false;
  // The leeway may have let the band get nearly full with little stored, and the rest may not come.
  return doubles(waiting_rows_) || waiting_rows_ > 3 * history_.stored_rows;
}

bool Band::may_wait(std::int64_t waiting_rows, Clock::time_point now) const {
  return is_large() && bytes_of(waiting_rows) <= leeway_.bytes && now < leeway_.until;
}

// Not just before the last merge, which keeps all the writing within 3.5 times the band's size.
bool Band::doubles(std::int64_t waiting_rows) const {
  const std::int64_t stored = history_.stored_rows;
  const bool nearly_full = stored + waiting_rows > history_.capacity - history_.capacity / 4;
  return waiting_rows >= stored && !(nearly_full && is_large());
}

bool Band::is_large(std::int64_t rows) const { return bytes_of(rows) >= kLargeBytes; }

std::uint64_t Band::bytes_of(std::int64_t rows) const {
  return saturating_multiply(rows, destination_.layout().row_bytes());
}

bool Band::encodes_early(const Batch& batch) const {
  const RowLayout& layout = destination_.layout();
  return is_large() && !layout.array().chain().is_uncompressed() &&
         layout.most_lanes_in_chunk() == 1 &&
         batch.rows().count() == layout.chunk_around(batch.rows().first).count();
}

std::vector<Delivery> Band::take() {
  if (awaited_ == 0) hurried_ = false;
  if (expected_ == 0) blocking_since_.reset();
  history_.stored_rows += std::exchange(waiting_rows_, 0);
  return std::exchange(waiting_, {});
}

void Band::put_back(std::vector<Delivery> taken) {
  hurried_ = true;
  for (Delivery& delivery : taken) {
    history_.stored_rows -= delivery.batch->rows().count();
    add(std::move(delivery));
  }
}

}  // namespace blazarr
