// Values in memory, and how they are printed.
#pragma once

#include "blazarr/array.h"

namespace blazarr::cli {

class Values {
 public:
  explicit Values(const Region& region);

  // Reads the region, or another of its shape, into this memory.
  void read(const Region& region);

  ConstView view() const { return {.data = bytes_.data(), .dtype = dtype_, .shape = shape_}; }
  // Returns the element that has this number in C order.
  Json at(std::int64_t number) const;

 private:
  DataType dtype_;
  Shape shape_;
  std::vector<char> bytes_;
  std::optional<StringPool> strings_;
};

// Prints JSON, or else as NumPy does: a terminal gets only the edges of many values, in columns.
void print_values(const Values& values, bool json);

}  // namespace blazarr::cli
