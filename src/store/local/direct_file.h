// What a snapshot or a transaction also derives from if its value is one local file, which can be
// read ahead, and which a GPU can read or write by itself.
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
