#include "store/snapshot_input.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "codec/chain.h"
#include "runtime/parallel.h"
#include "store/local/direct_file.h"

namespace blazarr {

namespace {

void count_request(std::uint64_t bytes) {
  trace::count(trace::Counter::kRequests);
  trace::count(trace::Counter::kBytesRead, bytes);
}

}  // namespace

void retry_on_conflict(FunctionRef<bool()> attempt) {
  constexpr int kMaxDoublings = 10;
  for (int round = 0;; ++round) {
    try {
      if (attempt()) return;
    } catch (const VersionGone&) {  // NOLINT(bugprone-empty-catch): a conflict like any other
    }
    trace::count(trace::Counter::kConflicts);
    checkpoint();
    // The clock's low bits are random enough to separate writers that keep colliding.
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    std::this_thread::sleep_for(now %
                                std::chrono::microseconds(1U << std::min(round, kMaxDoublings)));
  }
}

SnapshotInput::SnapshotInput(const Snapshot& snapshot, ByteRange range)
    : snapshot_(snapshot), range_(range), bytes_(snapshot.in_memory()) {
  if (!bytes_) return;
  bytes_ = bytes_->subspan(range.offset, range.size);
  count_request(range.size);
}

ByteSpan SnapshotInput::all() {
  if (!bytes_) bytes_ = fetch(0, scratch_.reserve(range_.size));
  return *bytes_;
}

ByteSpan SnapshotInput::fetch(std::uint64_t offset, MutableByteSpan buffer) const {
  check_within_input({.offset = offset, .size = buffer.size()}, range_.size);
  if (bytes_) return bytes_->subspan(offset, buffer.size());
  const trace::Span span(trace::Stage::kFetch);
  count_request(buffer.size());
  const ReadRequest request = {.offset = range_.offset + offset, .into = buffer};
  if (!snapshot_.read({&request, 1})) throw VersionGone();
  return buffer;
}

std::optional<SnapshotInput::PlaceInFile> SnapshotInput::place_in_file() const {
  const auto* const file = dynamic_cast<const ReadsFile*>(&snapshot_);
  if (file == nullptr || bytes_) return std::nullopt;
  return PlaceInFile{file->descriptor(), range_.offset};
}

}  // namespace blazarr
