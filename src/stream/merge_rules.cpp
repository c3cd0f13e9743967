#include "stream/merge_rules.h"

#include <utility>

#include "base/arithmetic.h"

namespace blazarr {
namespace {

// Below this size, the cost of a merge is that of its system calls, not of its bytes.
constexpr std::uint64_t kLargeBytes = kMiB;

// How long a lane that has moved on waits for the others before its rows are merged without theirs.
constexpr std::chrono::seconds kMaxWaitForLanes{1};

}  // namespace

Band::Band(Destination& destination, const BandHistory& history, const GracePeriod& grace)
    : destination_(destination), history_(history), grace_(grace) {}

void Band::expect(bool finishes_lane, std::int64_t active_lanes) {
  ++expected_;
  if (active_lanes > active_lanes_ && history_.finished_lanes > 0) lanes_ = Lanes::kStaggered;
  active_lanes_ = active_lanes;
  if (!finishes_lane) return;
  ++history_.finished_lanes;
  if (!blocking_since_) blocking_since_ = Clock::now();
}

void Band::request_flush() {
  mode_ = Mode::kFlushing;
  expected_in_flush_ = expected_;
}

void Band::stop_expecting(bool in_flush) {
  --expected_;
  if (in_flush) --expected_in_flush_;
}

void Band::add(PendingBatch pending) {
  waiting_rows_ += pending.batch->rows().count();
  waiting_.push_back(std::move(pending));
}

bool Band::is_due_with(const RowBatch& batch, bool in_flush) const {
  return is_due(expected_ - 1, expected_in_flush_ - (in_flush ? 1 : 0),
                waiting_rows_ + batch.rows().count());
}

bool Band::is_due(std::int64_t expected, std::int64_t expected_in_flush,
                  std::int64_t waiting_rows) const {
  if (waiting_rows == 0) return false;
  if (mode_ == Mode::kFlushing && expected_in_flush == 0) return true;
  const std::int64_t lanes = lanes_ == Lanes::kStaggered ? history_.lanes : active_lanes_;
  if (expected == 0 && history_.finished_lanes >= lanes) return true;
  const RowLayout& layout = destination_.layout();
  return is_large(waiting_rows) && doubles(waiting_rows) &&
         waiting_rows >= layout.most_rows_in_chunk() * layout.most_lanes_in_chunk() &&
         !is_within_grace(waiting_rows, Clock::now());
}

bool Band::is_worth_merging(Clock::time_point now) const {
  if (waiting_rows_ == 0) return false;
  if (blocking_since_ && now - *blocking_since_ >= kMaxWaitForLanes) return true;
  if (expected_ > 0 || is_within_grace(waiting_rows_, now)) return false;
  // The grace period may have let the band get nearly full with little stored, and the rest of its
  // rows may never come.
  return doubles(waiting_rows_) || waiting_rows_ > 3 * history_.stored_rows;
}

bool Band::is_within_grace(std::int64_t waiting_rows, Clock::time_point now) const {
  return is_large() && bytes_of(waiting_rows) <= grace_.bytes && now < grace_.until;
}

// Whether the rows would double what is stored. A large band that would be nearly full waits for
// its last merge instead, which keeps the bytes written within 3.5 times the band's size.
bool Band::doubles(std::int64_t waiting_rows) const {
  const std::int64_t stored = history_.stored_rows;
  const bool nearly_full = stored + waiting_rows > history_.capacity - history_.capacity / 4;
  return waiting_rows >= stored && !(nearly_full && is_large());
}

bool Band::is_large(std::int64_t rows) const { return bytes_of(rows) >= kLargeBytes; }

std::uint64_t Band::bytes_of(std::int64_t rows) const {
  return saturating_multiply(rows, destination_.layout().row_bytes());
}

bool Band::encodes_early(const RowBatch& batch) const {
  const RowLayout& layout = destination_.layout();
  return is_large() && !layout.array().chain().is_uncompressed() &&
         layout.most_lanes_in_chunk() == 1 &&
         batch.rows().count() == layout.chunk_around(batch.rows().first).count();
}

std::vector<PendingBatch> Band::take() {
  if (expected_in_flush_ == 0) mode_ = Mode::kBuffering;
  if (expected_ == 0) blocking_since_.reset();
  history_.stored_rows += std::exchange(waiting_rows_, 0);
  return std::exchange(waiting_, {});
}

void Band::put_back(std::vector<PendingBatch> taken) {
  mode_ = Mode::kFlushing;
  for (PendingBatch& pending : taken) {
    history_.stored_rows -= pending.batch->rows().count();
    add(std::move(pending));
  }
}

}  // namespace blazarr
