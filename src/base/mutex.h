// A mutex whose use Clang checks. Mark each member that it protects with `GUARDED_BY`, and each
// function that is called with it held with `REQUIRES`.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#ifdef __clang__
#define BLAZARR_ANNOTATE(annotation) __attribute__((annotation))
#else
#define BLAZARR_ANNOTATE(annotation)
#endif

#define GUARDED_BY(mutex) BLAZARR_ANNOTATE(guarded_by(mutex))
#define REQUIRES(mutex) BLAZARR_ANNOTATE(requires_capability(mutex))
#define EXCLUDES(mutex) BLAZARR_ANNOTATE(locks_excluded(mutex))
#define NO_THREAD_SAFETY_ANALYSIS BLAZARR_ANNOTATE(no_thread_safety_analysis)

namespace blazarr {

class BLAZARR_ANNOTATE(capability("mutex")) Mutex {
 public:
  void lock() BLAZARR_ANNOTATE(acquire_capability()) { mutex_.lock(); }
  bool try_lock() BLAZARR_ANNOTATE(try_acquire_capability(true)) { return mutex_.try_lock(); }
  void unlock() BLAZARR_ANNOTATE(release_capability()) { mutex_.unlock(); }

  // Tells the analysis that the mutex is held, in a callback that it cannot follow.
  void assume_held() const BLAZARR_ANNOTATE(assert_capability(this)) {}

 private:
  friend class CondVar;
  std::mutex mutex_;
};

// Holds a mutex for a scope.
class BLAZARR_ANNOTATE(scoped_lockable) MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) BLAZARR_ANNOTATE(acquire_capability(mutex)) : mutex_(mutex) {
    mutex.lock();
  }
  MutexLock(Mutex& mutex, std::adopt_lock_t /*held*/) REQUIRES(mutex) : mutex_(mutex) {}
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() BLAZARR_ANNOTATE(release_capability()) { mutex_.unlock(); }

 private:
  Mutex& mutex_;
};

// Lets go of a held mutex for a scope.
class BLAZARR_ANNOTATE(scoped_lockable) MutexUnlock {
 public:
  explicit MutexUnlock(Mutex& mutex) BLAZARR_ANNOTATE(release_capability(mutex)) : mutex_(mutex) {
    mutex.unlock();
  }
  MutexUnlock(const MutexUnlock&) = delete;
  MutexUnlock& operator=(const MutexUnlock&) = delete;
  ~MutexUnlock() BLAZARR_ANNOTATE(release_capability()) { mutex_.lock(); }

 private:
  Mutex& mutex_;
};

class CondVar {
 public:
  using Clock = std::chrono::steady_clock;

  void notify_one() { variable_.notify_one(); }
  void notify_all() { variable_.notify_all(); }

  // These two may return early.
  void wait(Mutex& mutex) REQUIRES(mutex) { variable_.wait(Held(mutex).get()); }
  void wait_until(Mutex& mutex, Clock::time_point deadline) REQUIRES(mutex) {
    variable_.wait_until(Held(mutex).get(), deadline);
  }

  // Returns `ready()`, once that is true or the time has passed.
  template <class Ready>
  bool wait_for(Mutex& mutex, Clock::duration timeout, const Ready& ready) REQUIRES(mutex) {
    return variable_.wait_for(Held(mutex).get(), timeout, ready);
  }

 private:
  // A lock on a mutex that is held already, and stays held.
  struct Held : std::unique_lock<std::mutex> {
    explicit Held(Mutex& mutex) : unique_lock(mutex.mutex_, std::adopt_lock) {}
    ~Held() { release(); }
    unique_lock& get() { return *this; }
  };

  std::condition_variable variable_;
};

}  // namespace blazarr
