// The caller's memory, as reads and writes see it.
#pragma once

#include <memory>
#include <string_view>

#include "blazarr/data_type.h"

namespace blazarr {

/// In place of the number of a CUDA device: ordinary memory.
inline constexpr int kHost = -1;

/// Elements in memory that the caller owns.
template <class Void>
struct BasicView {
  Void* data = nullptr;
  DataType dtype = {};
  Shape shape = {};
  /// In bytes, of any sign. Empty means C order without gaps.
  Shape strides = {};
  /// Experimental: the CUDA device whose memory this is. The elements are then of fixed size and in
  /// native byte order. A call waits for the legacy default stream, and for no other.
  int device = kHost;

  /// `strides`, or if that is empty, the strides of C order without gaps.
  Shape byte_strides() const {
    if (!strides.empty()) return strides;
    Shape dense(shape.size(), static_cast<std::int64_t>(dtype.size()));
    for (std::size_t axis = dense.size(); axis-- > 1;) dense[axis - 1] = dense[axis] * shape[axis];
    return dense;
  }
};

using View = BasicView<void>;
using ConstView = BasicView<const void>;

/// Owns the characters of the strings that a read returns as `std::string_view`s. Thread-safe.
class BLAZARR_API StringPool {
 public:
  StringPool();
  StringPool(const StringPool&) = delete;
  StringPool& operator=(const StringPool&) = delete;
  ~StringPool();

  /// Memory for `size` characters, which lasts as long as the pool.
  char* allocate(std::size_t size);

 private:
  struct Block;
  Block* newest_ = nullptr;
};

}  // namespace blazarr
