#include "store/local/read_ahead.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "runtime/blocking_call.h"
#include "store/local/direct_file.h"

namespace blazarr {
namespace {

constexpr std::uint64_t kMaxItemsAhead = 32;
constexpr std::uint64_t kMaxBytesAhead = 16 * kMiB;

constinit thread_local ReadAhead::Position* position = nullptr;

}  // namespace

ReadAhead::ReadAhead(std::int64_t count, std::uint64_t item_bytes,
                     FunctionRef<void(std::int64_t)> ask)
    : count_(count), item_bytes_(item_bytes), ask_(ask) {}

ReadAhead::Position::Position(ReadAhead& loop)
    : loop_(loop), outer_(std::exchange(position, loop.count_ > 1 ? this : nullptr)) {}

ReadAhead::Position::~Position() { position = outer_; }

bool ReadAhead::is_wanted() { return position != nullptr; }

void ReadAhead::give_up() { position = nullptr; }

void ReadAhead::before_wait() {
  ReadAhead& loop = position->loop_;
  const auto distance = static_cast<std::int64_t>(
      std::min(kMaxItemsAhead, kMaxBytesAhead / std::max<std::uint64_t>(loop.item_bytes_, 1)));
  const std::int64_t end = std::min(loop.count_, position->current_ + 1 + distance);
  std::int64_t next = std::max(position->asked_end_, position->current_ + 1);
  // Skip the items that another thread has asked for, unless that thread is far ahead.
  if (const std::int64_t other = loop.asked_end_.exchange(end); other <= end + 1) {
    next = std::max(next, other);
  }
  position->asked_end_ = end;
  // Where opens wait too, other threads are already on their way to those items.
  for (; next < end && !BlockingCall::is_expected(); ++next) loop.ask_(next);
}

void prefetch(const Snapshot& snapshot, ByteRange range) {
  if (const auto* const file = dynamic_cast<const ReadsFile*>(&snapshot)) file->prefetch(range);
}

}  // namespace blazarr
