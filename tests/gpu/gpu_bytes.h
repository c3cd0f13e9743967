// Memory on a GPU, for tests and benchmarks.
#pragma once

#include <string>

#include "gpu/library.h"
#include "gpu/transfer.h"

namespace blazarr {

// Using the last GPU exposes work that wrongly goes to the current one.
inline int last_gpu() { return device::backend().device_count() - 1; }

inline ConstView as_values(const View& view) {
  return {view.data, view.dtype, view.shape, view.strides, view.device};
}

class GpuBytes {
 public:
  explicit GpuBytes(std::string_view bytes)
      : size_(bytes.size()), block_(device::allocate(gpu_, size_)) {
    device::copy({reinterpret_cast<const std::byte*>(bytes.data())}, {block_.get(), gpu_}, size_);
  }

  View view(const DataType& dtype, const Shape& shape, const Shape& strides = {},
            std::int64_t offset = 0) const {
    return {block_.get() + offset, dtype, shape, strides, gpu_};
  }

  std::string bytes() const {
    std::string bytes(size_, '\0');
    device::copy({block_.get(), gpu_}, {reinterpret_cast<std::byte*>(bytes.data())}, size_);
    return bytes;
  }

 private:
  int gpu_ = last_gpu();
  std::size_t size_;
  device::Block block_;
};

}  // namespace blazarr
