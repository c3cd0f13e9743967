// OpenSSL frees its state when the process exits, while other threads may still be reading.
#pragma once

#include <atomic>

namespace blazarr::remote {

// Held while OpenSSL is in use, which an exit waits for. Throws `CancelledError` once it has begun.
class OpensslExitGuard {
 public:
  OpensslExitGuard();
  OpensslExitGuard(const OpensslExitGuard&) = delete;
  OpensslExitGuard& operator=(const OpensslExitGuard&) = delete;
  ~OpensslExitGuard() { --holders_; }

  // Throws likewise. A holder that waits calls this now and then.
  static void check();

 private:
  std::atomic<int>& holders_;
};

}  // namespace blazarr::remote
