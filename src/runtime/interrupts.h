#pragma once

namespace blazarr {

// Whether this thread is inside an `Interruptible`'s poll, such as a Python signal handler. The
// call that it interrupted stands still meanwhile, so waiting for anything that call holds never
// ends.
bool is_handling_interrupt();

// Whether such a poll, on any thread, has made a call of its own, and has not returned yet.
bool is_call_interrupted();

}  // namespace blazarr
