#include "plan/stencil.h"

namespace blazarr {

void Stencil::set(const Layout& layout, const double* coordinates) {
  chunk_.clear();
  within_.clear();
  inner_.clear();
  crossing_.clear();
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
    const AxisGrid& grid = layout.chunks[axis];
    // Past 2^53, the last index may round up as a double.
    const std::int64_t last = layout.shape[axis] - 1;
    const double coordinate = coordinates[axis];
    const bool at_end = coordinate >= static_cast<double>(last);
    const std::int64_t index = at_end ? last : static_cast<std::int64_t>(coordinate);
    const double fraction = at_end ? 0 : coordinate - static_cast<double>(index);
    const std::int64_t chunk = grid.chunk_of(index);
    chunk_.push_back(chunk);
    within_.push_back(index - grid.start(chunk));
    if (fraction == 0) continue;
    (within_.back() + 1 < grid.edge(chunk) ? inner_ : crossing_).push_back({axis, fraction});
  }
}

void Stencil::list_corners(DimsView strides, std::vector<Corner>& corners) const {
  corners.resize(std::size_t{1} << inner_.size());
  corners[0] = {.offset = 0, .weight = 1};
  std::size_t count = 1;
  for (const Edge edge : inner_) {
    const std::int64_t stride = strides[edge.axis];
    for (std::size_t i = 0; i < count; ++i) {
      const Corner lower = corners[i];
      corners[count + i] = {.offset = lower.offset + stride,
                            .weight = lower.weight * edge.fraction};
      corners[i].weight = lower.weight * (1 - edge.fraction);
    }
    count *= 2;
  }
}

}  // namespace blazarr
