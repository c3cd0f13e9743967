// Starts and identifies threads.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace blazarr {

// Starts a detached thread, which leaves signals to the program's own threads. Returns false if the
// system has no thread to give.
[[nodiscard]] bool start_thread(const char* name, std::function<void()> work);

// The kernel's id of this thread, and its name.
int thread_id();
std::string thread_name();

// How often this thread has given up its core to wait. Being preempted does not count.
std::int64_t thread_sleeps();

}  // namespace blazarr
