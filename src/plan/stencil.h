// The corners that an interpolated point blends.
#pragma once

#include <vector>

#include "base/inline_vector.h"
#include "plan/layout.h"

namespace blazarr {

// The elements at the corners of the unit box around a point, without those of weight zero. The box
// may cross chunk boundaries, and a part is the set of corners that lie in one chunk.
class Stencil {
 public:
  // The coordinates lie within the array.
  void set(const Layout& layout, const double* coordinates);

  std::int64_t part_count() const { return std::int64_t{1} << crossing_.size(); }
  double weight(std::int64_t part) const {
    double weight = 1;
    for (std::size_t i = 0; i < crossing_.size(); ++i) {
      weight *= is_upper(part, i) ? crossing_[i].fraction : 1 - crossing_[i].fraction;
    }
    return weight;
  }

  // Where the first corner of part 0 is on each axis: its chunk, and its index in that chunk.
  const Dims& chunk() const { return chunk_; }
  const Dims& within() const { return within_; }

  // Calls `visit(axis)` for each axis on which the part lies at the start of the next chunk.
  template <class Visit>
  void for_each_step(std::int64_t part, const Visit& visit) const {
    for (std::size_t i = 0; i < crossing_.size(); ++i) {
      if (is_upper(part, i)) visit(crossing_[i].axis);
    }
  }

  struct Corner {
    // The offset in bytes from the part's first corner.
    std::int64_t offset;
    double weight;
  };
  // The corners of any one part, in a chunk with those strides.
  void list_corners(DimsView strides, std::vector<Corner>& corners) const;

 private:
  struct Edge {
    std::size_t axis;
    double fraction;
  };

  static bool is_upper(std::int64_t part, std::size_t i) {
    return (static_cast<std::uint64_t>(part) >> i & 1U) != 0;
  }

  Dims chunk_;
  Dims within_;
  // The axes along which there are two corners. Both are in one chunk for an inner axis, and in
  // different chunks for a crossing axis.
  InlineVector<Edge, kMaxRank> inner_;
  InlineVector<Edge, kMaxRank> crossing_;
};

}  // namespace blazarr
