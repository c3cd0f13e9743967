// Arrays of (chain, draw, x), with a value for each element that no other has.
#pragma once

#include <gmock/gmock.h>

#include <numeric>

#include "blazarr/blazarr.h"

namespace blazarr {

struct Chunking {
  Shape chunks;
  std::optional<Shape> shards = {};
};

inline Array create_chains(const Location& location, const Shape& shape, const Chunking& chunking) {
  return create_array(location, {.shape = shape,
                                 .dtype = DataType::of<int>(),
                                 .chunks = chunking.chunks,
                                 .shards = chunking.shards,
                                 .dimension_names = {"chain", "draw", "x"},
                                 .overwrite = true});
}

inline std::vector<int> row_of(std::int64_t chain, std::int64_t draw, std::int64_t width) {
  std::vector<int> row(width);
  std::iota(row.begin(), row.end(), static_cast<int>(1 + (draw * 16 + chain) * width));
  return row;
}

// Whether each chain has at least its count of right rows, and no element that is neither right
// nor the fill value.
inline testing::AssertionResult holds(const Array& array, const std::vector<std::int64_t>& counts) {
  const Shape shape = array.shape();
  const std::vector<int> values = array.read<int>();
  auto value = values.begin();
  for (std::int64_t chain = 0; chain < shape[0]; ++chain) {
    if (counts.at(chain) > shape[1]) return testing::AssertionFailure() << "the array is too short";
    for (std::int64_t draw = 0; draw < shape[1]; ++draw) {
      for (const int expected : row_of(chain, draw, shape[2])) {
        if (*value != expected && (*value != 0 || draw < counts[chain])) {
          return testing::AssertionFailure()
                 << "chain " << chain << " has " << *value << " in draw " << draw;
        }
        ++value;
      }
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace blazarr
