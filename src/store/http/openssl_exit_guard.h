// Keeps OpenSSL from freeing its state at the process's exit while other threads still use it.
#pragma once

#include <atomic>

namespace blazarr::remote {

// Held while OpenSSL is in use. An exit waits up to a second for the holders. The constructor
// throws `CancelledError` once the exit has begun.
class OpensslExitGuard {
 public:
  OpensslExitGuard();
  OpensslExitGuard(const OpensslExitGuard&) = delete;
  OpensslExitGuard& operator=(const OpensslExitGuard&) = delete;
  ~OpensslExitGuard() { --holders_; }

  // Throws `CancelledError` once the exit has begun. A holder that waits calls this now and then.
  static void check();

 private:
  std::atomic<int>& holders_;
};

}  // namespace blazarr::remote
