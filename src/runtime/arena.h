// An allocator within a fixed range of memory.
#pragma once

#include <map>
#include <set>
#include <utility>

#include "blazarr/common.h"

namespace blazarr {

// Hands out blocks of any size from one range of huge pages. So random reads among the blocks
// seldom miss the TLB, and together they never take more than `capacity`. Not thread-safe.
class Arena {
 public:
  explicit Arena(std::size_t capacity);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  // Uses the smallest gap that fits. Returns an empty span if no gap is large enough.
  MutableByteSpan allocate(std::size_t size);
  void free(MutableByteSpan block);

  std::size_t used() const { return used_; }
  // Gives the memory back to the system, if none of it is in use.
  void release_if_unused();

 private:
  void add_gap(std::size_t offset, std::size_t size);
  void remove_gap(std::size_t offset, std::size_t size);

  MutableByteSpan pages_;
  // The free gaps, twice: as size by offset, and as (size, offset).
  std::map<std::size_t, std::size_t> gap_sizes_;
  std::set<std::pair<std::size_t, std::size_t>> gaps_by_size_;
  std::size_t used_ = 0;
};

}  // namespace blazarr
