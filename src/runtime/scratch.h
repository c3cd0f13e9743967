// Working memory and objects that each thread keeps from call to call.
#pragma once

#include <memory>
#include <vector>

#include "blazarr/common.h"
#include "os/per_thread.h"
#include "runtime/trace.h"

namespace blazarr {

// Page-aligned memory, borrowed from this thread's free list and returned to it on destruction.
class Scratch {
 public:
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  // Returns `size` uninitialized bytes, which replace those reserved before.
  MutableByteSpan reserve(std::size_t size) { return grow(size, 0); }

  // As `reserve`, but the first `used` bytes carry over.
  MutableByteSpan grow(std::size_t size, std::size_t used);

 private:
  MutableByteSpan block_;
  trace::HeldBytes held_;
};

// Shrinks this thread's free list until those of all threads fit in a quarter of the memory budget.
void trim_scratch();

// What all threads' free lists held when they were last trimmed.
std::uint64_t kept_scratch_bytes();

// A `T`, such as a compression context, borrowed from this thread's free list. A thread may need
// several, because it may start other work while it holds one.
template <class T>
class Borrowed {
 public:
  Borrowed() {
    if (free_list().empty()) {
      object_ = std::make_unique<T>();
    } else {
      object_ = std::move(free_list().back());
      free_list().pop_back();
    }
  }
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() { free_list().push_back(std::move(object_)); }

  T& operator*() const { return *object_; }
  T* operator->() const { return object_.get(); }

 private:
  using FreeList = std::vector<std::unique_ptr<T>>;

  static FreeList& free_list() { return per_thread<FreeList>(); }

  std::unique_ptr<T> object_;
};

}  // namespace blazarr
