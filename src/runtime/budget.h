// The memory budget, which work in flight shares with the memory that is kept for reuse.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

namespace blazarr {

// Bytes set aside for one thread's work. Small amounts are not counted, so that small calls share
// nothing with other threads. While a signal handler makes a call, nothing waits for what the
// interrupted call holds.
class Reservation {
 public:
  // Waits in a queue until the bytes fit. More than the whole budget waits until it can run alone.
  static Reservation wait_for(std::uint64_t bytes);
  static std::optional<Reservation> try_for(std::uint64_t bytes);
  // As `try_for`, but never for more than the budget.
  static std::optional<Reservation> try_within_budget(std::uint64_t bytes);
  // Reserves the bytes that are on their way from a store, and leaves `headroom` free for decoding
  // them. The thread may hold an ordinary reservation, but no other transfer. One transfer is
  // always let through, so that such threads cannot block each other.
  static Reservation wait_for_transfer(std::uint64_t bytes, std::uint64_t headroom = 0);
  // Reserves the start of an object whose size is not known yet. The thread may go on to wait for a
  // transfer, so these take at most an eighth of the budget.
  static Reservation wait_for_opening(std::uint64_t bytes);
  // Reserves the memory to decode a transfer. It comes before new transfers, since it frees one,
  // and one is always let through.
  static Reservation wait_for_decoding(std::uint64_t bytes);
  // Reserves values that wait to be written in the background. This backlog takes at most half of
  // the budget, unless it is a single call's. It never blocks the work that will free it.
  static Reservation wait_for_backlog(std::uint64_t bytes);

  Reservation() = default;
  Reservation(Reservation&& other) noexcept
      : bytes_(std::exchange(other.bytes_, 0)), use_(other.use_), generation_(other.generation_) {}
  Reservation& operator=(Reservation&&) = delete;
  ~Reservation();

  enum class Use : std::uint8_t { kWork, kTransfer, kOpening, kDecoding, kBacklog };

 private:
  Reservation(std::uint64_t bytes, Use use);
  static Reservation wait_in_queue(std::uint64_t bytes, Use use, std::uint64_t headroom = 0);

  std::uint64_t bytes_ = 0;
  Use use_ = Use::kWork;
  // A forked child has a budget of its own, to which it must not return these bytes.
  std::uint64_t generation_ = 0;
};

// What work in flight has left of the budget.
std::uint64_t unreserved_bytes();

}  // namespace blazarr
