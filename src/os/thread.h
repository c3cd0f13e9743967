// Starts and identifies threads.
#pragma once

#include <functional>
#include <string>

namespace blazarr {

// Starts a detached thread, which leaves signals to the program's own threads. Returns false if the
// system has no thread to give.
[[nodiscard]] bool start_thread(const char* name, std::function<void()> work);

// The kernel's id of this thread, and its name.
int thread_id();
std::string thread_name();

}  // namespace blazarr
