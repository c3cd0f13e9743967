// Changing the byte order of elements.
#pragma once

#include <vector>

#include "blazarr/data_type.h"

namespace blazarr {

// Turns elements of one type into those of another that differs from it only in byte order.
class ByteSwap {
 public:
  ByteSwap(const DataType& from, const DataType& to);

  bool changes_nothing() const { return runs_.empty(); }

  // `to` may be `from` itself. The swap is its own inverse.
  void apply(ByteSpan from, std::byte* to) const;

 private:
  // `count` consecutive words within an element, each of `width` bytes. Each word is reversed,
  // unless the run is a struct's field: then the `parts` describe what to reverse within each word.
  struct Run {
    std::size_t offset = 0;
    std::size_t width = 0;
    std::size_t count = 0;
    std::vector<Run> parts = {};
  };

  static void add_runs(const DataType& from, const DataType& to, std::vector<Run>& runs);
  static void apply_in_place(const Run& run, std::byte* element);

  std::size_t item_size_;
  std::vector<Run> runs_;
};

}  // namespace blazarr
