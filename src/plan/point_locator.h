// Finds the chunk that each of many points is in, and its place there.
#pragma once

#include <vector>

#include "base/inline_vector.h"
#include "plan/resolve_selection.h"
#include "runtime/buffer.h"

namespace blazarr {

// One number for each element of a box, read in C order.
class FlatSequence {
 public:
  // The elements of a strided array. Unless one stride steps through them all, they are copied.
  static FlatSequence of_values(const std::int64_t* data, DimsView shape, DimsView strides);
  // The offsets of the elements of a strided array.
  static FlatSequence of_offsets(DimsView shape, DimsView strides);

  // A loop takes a copy of this view, which stays in registers whatever the loop stores.
  struct View {
    // Null if the numbers are just the multiples of `stride`.
    const std::int64_t* data = nullptr;
    std::int64_t stride = 0;

    std::int64_t operator[](std::int64_t i) const {
      return data != nullptr ? data[i * stride] : i * stride;
    }
  };

  View view() const { return view_; }

 private:
  View view_;
  Buffer<std::int64_t> listed_;
};

// `per_axis` has a number for each axis of the result. Returns those for the axes of `points`.
Shape along_set(const PointSet& points, DimsView per_axis);

class PointLocator {
 public:
  PointLocator(const Layout& layout, const PointSet& points, DimsView result_shape);

  std::int64_t point_count() const { return point_count_; }
  // Chunks are numbered from 0 up to this, in C order over the set's axes.
  std::int64_t chunk_count() const { return chunk_count_; }

  // Gives the chunk of each point from `first` on, and its offset in bytes in a chunk of the
  // largest shape. Throws `IndexError`.
  void locate(std::int64_t first, std::span<std::int64_t> chunks,
              std::span<std::int64_t> offsets) const;

 private:
  struct Axis {
    std::size_t axis;
    FlatSequence indices;
    std::int64_t chunk_count;
    std::int64_t stride;
  };

  const Layout& layout_;
  std::vector<Axis> axes_;
  std::int64_t point_count_;
  std::int64_t chunk_count_ = 1;
};

}  // namespace blazarr
