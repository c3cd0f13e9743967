// The memory budget, which work in flight shares with the memory that is kept for reuse.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

namespace blazarr {

// Bytes set aside for one thread's work. Small amounts are not counted, so that small calls share
// nothing with other threads.
class Reservation {
 public:
  // Waits, in turn, until the bytes fit. More than the whole budget waits until it can run alone.
  static Reservation wait_for(std::uint64_t bytes);
  static std::optional<Reservation> try_for(std::uint64_t bytes);

  Reservation(Reservation&& other) noexcept : bytes_(std::exchange(other.bytes_, 0)) {}
  Reservation& operator=(Reservation&&) = delete;
  ~Reservation();

 private:
  explicit Reservation(std::uint64_t bytes) : bytes_(bytes) {}

  std::uint64_t bytes_;
};

// What work in flight has left of the budget.
std::uint64_t unreserved_bytes();

}  // namespace blazarr
