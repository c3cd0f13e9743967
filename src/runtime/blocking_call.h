// Keeps a slow file system busy. While the threads of a call wait in its opens and reads, the pool
// adds threads in their place, so that more requests are in flight than there are cores.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace blazarr {

class Loop;

// Held around a system call that usually returns at once, and moves up to `bytes`. Until such calls
// are seen to sleep, it only reads the clock.
class BlockingCall {
 public:
  explicit BlockingCall(std::uint64_t bytes = 0);
  BlockingCall(const BlockingCall&) = delete;
  BlockingCall& operator=(const BlockingCall&) = delete;
  ~BlockingCall();

  // Whether the call that this thread works on has been seen to wait.
  static bool is_expected();

 private:
  // Null if no thread could be added.
  Loop* loop_;
  std::chrono::steady_clock::time_point slow_from_;
  std::optional<std::int64_t> sleeps_before_;
  bool is_replaced_ = false;
};

}  // namespace blazarr
