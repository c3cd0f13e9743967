// The factor for a slice or an integer index.
#include <algorithm>

#include "base/arithmetic.h"
#include "plan/factor.h"

namespace blazarr {
namespace {

// The chunks of one axis that an ascending range touches. They are computed and not listed, unless
// the grid is irregular and the range skips some of them.
class TouchedChunks {
 public:
  TouchedChunks(const AxisGrid& grid, const Range& range)
      : grid_(grid), range_(range), first_chunk_(grid.chunk_of(range.start)) {
    if (is_dense()) {
      size_ = chunk_of_element(range.count - 1) - first_chunk_ + 1;
    } else if (range.step >= grid.max_edge()) {
      size_ = range.count;
    } else {
      for (std::int64_t i = 0; i < range.count; i = first_from(chunk_of_element(i) + 1)) {
        firsts_.push_back(i);
      }
      size_ = std::ssize(firsts_);
    }
  }

  std::int64_t size() const { return size_; }

  // The range's first element in the k-th touched chunk, or the range's count if k is `size()`.
  std::int64_t first_element(std::int64_t k) const {
    if (k == 0) return 0;
    if (k == size_) return range_.count;
    if (is_dense()) return first_from(first_chunk_ + k);
    return firsts_.empty() ? k : firsts_[k];
  }

  // The inverse of `first_element`.
  std::int64_t starting_at(std::int64_t element) const {
    if (element == 0) return 0;
    if (element == range_.count) return size_;
    if (is_dense()) return chunk_of_element(element) - first_chunk_;
    return firsts_.empty() ? element : std::ranges::lower_bound(firsts_, element) - firsts_.begin();
  }

  std::int64_t chunk(std::int64_t k) const {
    return is_dense() ? first_chunk_ + k : chunk_of_element(first_element(k));
  }

 private:
  bool is_dense() const { return range_.step <= grid_.min_edge(); }

  std::int64_t chunk_of_element(std::int64_t element) const {
    return grid_.chunk_of(range_.start + element * range_.step);
  }

  std::int64_t first_from(std::int64_t chunk) const {
    return ceil_divide(grid_.start(chunk) - range_.start, range_.step);
  }

  const AxisGrid& grid_;
  const Range& range_;
  std::int64_t first_chunk_;
  std::int64_t size_ = 0;
  std::vector<std::int64_t> firsts_;
};

Range ascending(Range range) {
  if (range.step < 0) {
    range.start += (range.count - 1) * range.step;
    range.step = -range.step;
  }
  return range;
}

class RangeFactor final : public Factor {
 public:
  RangeFactor(const Layout& layout, const Range& range, std::int64_t user_stride)
      : grid_(layout.chunks[range.axis]),
        length_(layout.shape[range.axis]),
        range_(ascending(range)),
        user_start_(range.step < 0 ? (range.count - 1) * user_stride : 0),
        user_stride_(range.step < 0 ? -user_stride : user_stride),
        objects_(layout.objects[range.axis], range_),
        cells_(grid_, range_) {}

  std::int64_t object_count() const override { return objects_.size(); }

  std::int64_t first_cell(std::int64_t object) const override {
    return cells_.starting_at(objects_.first_element(object));
  }

  void locate(std::int64_t cell, Dims& position) const override {
    position[range_.axis] = cells_.chunk(cell);
  }

  void add_to_piece(std::int64_t cell, Placement& placement) const override {
    const std::int64_t first = cells_.first_element(cell);
    const std::int64_t count = cells_.first_element(cell + 1) - first;
    const std::int64_t stride = placement.strides[range_.axis];
    Piece& piece = placement.piece;
    piece.chunk_offset += index_in_chunk(first, placement) * stride;
    piece.user_offset += user_start_ + first * user_stride_;
    if (count > 1)
      piece.axes.push_back(PieceAxis::strided(count, range_.step * stride, user_stride_));
  }

  Coverage coverage(std::int64_t cell, const Placement& placement) const override {
    const std::int64_t first = cells_.first_element(cell);
    const std::int64_t count = cells_.first_element(cell + 1) - first;
    if (count == placement.shape[range_.axis]) return Coverage::kWhole;
    const std::int64_t within_shape = length_ - grid_.start(placement.position[range_.axis]);
    return count >= within_shape && index_in_chunk(first, placement) == 0 ? Coverage::kWithinShape
                                                                          : Coverage::kPart;
  }

 private:
  std::int64_t index_in_chunk(std::int64_t element, const Placement& placement) const {
    return range_.start + element * range_.step - grid_.start(placement.position[range_.axis]);
  }

  const AxisGrid& grid_;
  std::int64_t length_;
  Range range_;
  std::int64_t user_start_;
  std::int64_t user_stride_;
  TouchedChunks objects_;
  TouchedChunks cells_;
};

}  // namespace

std::unique_ptr<Factor> make_range_factor(const Layout& layout, const Range& range,
                                          DimsView user_strides) {
  return std::make_unique<RangeFactor>(layout, range,
                                       range.result_axis ? user_strides[*range.result_axis] : 0);
}

}  // namespace blazarr
