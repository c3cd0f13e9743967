// Extra interfaces of a snapshot or transaction whose value is one local file. They let the file be
// read ahead, and let a GPU read or write it directly.
#pragma once

#include <cstdint>

#include "base/function_ref.h"
#include "blazarr/common.h"

namespace blazarr {

class ReadsFile {
 public:
  virtual int descriptor() const = 0;
  // Has the kernel start to fetch `range` from the disk.
  virtual void prefetch(ByteRange range) const = 0;

 protected:
  ~ReadsFile() = default;
};

class WritesFile {
 public:
  // Appends `size` bytes if `write(descriptor, offset)` writes them and returns true.
  virtual bool append_with(std::uint64_t size, FunctionRef<bool(int, std::uint64_t)> write) = 0;

 protected:
  ~WritesFile() = default;
};

}  // namespace blazarr
