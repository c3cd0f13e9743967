// Tells when an interrupt's handler is running, so that it never waits for the interrupted call.
#pragma once

namespace blazarr {

// Whether this thread is inside an `Interruptible`'s poll, such as a Python signal handler. The
// interrupted call stands still meanwhile, so a wait for anything that it holds would never end.
bool is_handling_interrupt();

// Whether any thread is in a poll that has itself called the library.
bool is_call_interrupted();

}  // namespace blazarr
