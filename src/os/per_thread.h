// Objects of which each thread has its own.
#pragma once

#include <pthread.h>

#include <new>
#include <utility>

namespace blazarr {

// This thread's own `T`, made on first use and destroyed when the thread ends. Unlike a
// `thread_local`, it is still usable in the destructors of the user's static and thread-local
// objects, which may call the library.
template <class T>
T& per_thread() {
  static constinit thread_local T* own = nullptr;
  if (own == nullptr) [[unlikely]] {
    static const pthread_key_t kKey = [] {
      pthread_key_t key = {};
      if (pthread_key_create(&key, [](void*) { delete std::exchange(own, nullptr); }) != 0) {
        throw std::bad_alloc();
      }
      return key;
    }();
    own = new T;
    pthread_setspecific(kKey, own);
  }
  return *own;
}

}  // namespace blazarr
