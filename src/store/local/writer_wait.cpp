#include "store/local/writer_wait.h"

#include "runtime/interrupts.h"

namespace blazarr {

void WriterWait::pause() {
  // A signal handler may be waiting for the very call that it interrupted. Only a timeout, long
  // enough for any other writer, can tell.
  constexpr std::chrono::seconds kWaitInHandler(5);
  if (!start_) start_ = context_.system->now();
  if (is_handling_interrupt() && waited() > kWaitInHandler) {
    context_.fail(EDEADLK, "a signal handler cannot write what the call it interrupted is writing");
  }
  backoff_.wait();
}

std::chrono::nanoseconds WriterWait::waited() const {
  return start_ ? context_.system->now() - *start_ : std::chrono::nanoseconds(0);
}

}  // namespace blazarr
