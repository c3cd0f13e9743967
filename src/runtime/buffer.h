// An array on the heap that is not zeroed.
#pragma once

#include <memory>
#include <span>

#include "runtime/output_memory.h"
#include "runtime/trace.h"

namespace blazarr {

// Uninitialized plain values that may pass between threads. Large buffers reuse freed memory.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::size_t count) {
    if (count > SIZE_MAX / sizeof(T)) throw std::bad_alloc();
    held_.set(count * sizeof(T));
    if (count * sizeof(T) >= kLeastOutputMemory) {
      large_ = std::make_unique<OutputMemory>(count * sizeof(T));
      values_ = {reinterpret_cast<T*>(large_->data()), count};
    } else {
      small_ = std::make_unique_for_overwrite<T[]>(count);  // NOLINT(*-avoid-c-arrays)
      values_ = {small_.get(), count};
    }
  }

  T* data() const { return values_.data(); }
  std::span<T> span() const { return values_; }
  T& operator[](std::size_t i) const { return values_[i]; }

 private:
  std::unique_ptr<T[]> small_;  // NOLINT(*-avoid-c-arrays): a vector would zero it
  std::unique_ptr<OutputMemory> large_;
  std::span<T> values_;
  trace::HeldBytes held_;
};

}  // namespace blazarr
