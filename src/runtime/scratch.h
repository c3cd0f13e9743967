// Working memory and objects that each thread keeps from call to call.
#pragma once

#include <memory>
#include <vector>

#include "blazarr/common.h"
#include "os/per_thread.h"
#include "runtime/trace.h"

namespace blazarr {

// Page-aligned memory, borrowed from this thread's stock and returned to it on destruction.
class Scratch {
 public:
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  // `size` uninitialized bytes, which replace those reserved before.
  MutableByteSpan reserve(std::size_t size) { return grow(size, 0); }

  // As `reserve`, but the first `used` bytes carry over.
  MutableByteSpan grow(std::size_t size, std::size_t used);

 private:
  MutableByteSpan block_;
  trace::HeldBytes held_;
};

// Frees what this thread's stock holds beyond its share of the memory budget.
void trim_scratch();

// What all threads' stocks held when they were last trimmed.
std::uint64_t kept_scratch_bytes();

// A `T`, such as a compression context, borrowed from this thread's stock. It is a stock and not
// one object because a thread may start other work while it holds one.
template <class T>
class Borrowed {
 public:
  Borrowed() {
    if (stock().empty()) {
      object_ = std::make_unique<T>();
    } else {
      object_ = std::move(stock().back());
      stock().pop_back();
    }
  }
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() { stock().push_back(std::move(object_)); }

  T& operator*() const { return *object_; }
  T* operator->() const { return object_.get(); }

 private:
  using Stock = std::vector<std::unique_ptr<T>>;

  static Stock& stock() { return per_thread<Stock>(); }

  std::unique_ptr<T> object_;
};

}  // namespace blazarr
