// Memory for the results of large reads, where page faults would cost as much as the read.
#pragma once

#include "blazarr/common.h"

namespace blazarr {

// Smaller results are better off with malloc.
inline constexpr std::size_t kLeastOutputMemory = std::size_t{1} << 20U;

// Uninitialized memory, on huge pages where the system has them. Once freed, it is kept for the
// next result of about its size, within the memory budget.
class OutputMemory {
 public:
  explicit OutputMemory(std::size_t size);
  OutputMemory(const OutputMemory&) = delete;
  OutputMemory& operator=(const OutputMemory&) = delete;
  ~OutputMemory();

  std::byte* data() const { return block_.data(); }

 private:
  MutableByteSpan block_;
};

// Frees kept outputs until they fit in what the budget has left.
void trim_output_memory();

}  // namespace blazarr
