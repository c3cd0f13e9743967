#include "os/thread.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <sys/syscall.h>
#include <array>
#include <csignal>
#include <system_error>
#include <thread>

namespace blazarr {

bool start_thread(const char* name, std::function<void()> work) {
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  bool started = true;
  try {
    std::thread([name, work = std::move(work)] {
      pthread_setname_np(pthread_self(), name);
      work();
    }).detach();
  } catch (const std::system_error&) {
    started = false;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return started;
}

// glibc has `gettid` only since 2.30.
int thread_id() { return static_cast<int>(::syscall(SYS_gettid)); }

std::string thread_name() {
  std::array<char, 16> name = {};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return name.data();
}

std::int64_t thread_sleeps() {
  rusage usage = {};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

}  // namespace blazarr
