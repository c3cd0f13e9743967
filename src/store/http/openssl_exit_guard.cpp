#include "store/http/openssl_exit_guard.h"

#include <openssl/crypto.h>

#include <cstdlib>
#include <thread>

#include "blazarr/errors.h"
#include "os/fork.h"

namespace blazarr::remote {
namespace {

void close_gate();

struct Gate {
  // Exit handlers run in reverse, and OpenSSL registers its own when it starts.
  Gate() {
    OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CRYPTO_STRINGS, nullptr);
    std::atexit(close_gate);
  }

  std::atomic<int> holders = 0;
  std::atomic<bool> is_closed = false;
};

void close_gate() {
  // A holder may be in a user's function that never returns.
  constexpr int kMaxMilliseconds = 1000;
  auto& gate = per_process<Gate>();
  if (gate.is_closed.exchange(true)) return;
  for (int waited = 0; gate.holders > 0 && waited < kMaxMilliseconds; ++waited) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

[[noreturn]] void throw_exiting() { throw CancelledError("the process is exiting"); }

}  // namespace

OpensslExitGuard::OpensslExitGuard() : holders_(per_process<Gate>().holders) {
  ++holders_;
  if (!per_process<Gate>().is_closed) return;
  --holders_;
  throw_exiting();
}

void OpensslExitGuard::check() {
  if (per_process<Gate>().is_closed) throw_exiting();
}

}  // namespace blazarr::remote
