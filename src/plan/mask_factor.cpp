// A mask's elements are listed one chunk at a time, when that chunk is reached. Until then, only a
// count is kept for each segment: the part of one of the mask's rows that lies in one chunk.
#include <algorithm>
#include <numeric>

#include "plan/listed_factor.h"
#include "runtime/buffer.h"
#include "runtime/parallel.h"

namespace blazarr {
namespace {

std::vector<std::size_t> axes_of(const MaskedAxes& mask) {
  std::vector<std::size_t> axes(mask.rank);
  std::iota(axes.begin(), axes.end(), mask.first_axis);
  return axes;
}

class MaskFactor final : public ListedFactor {
 public:
  MaskFactor(const Layout& layout, const MaskedAxes& mask, std::int64_t user_stride)
      : ListedFactor(layout, axes_of(mask)),
        flags_(mask.flags),
        user_stride_(user_stride),
        columns_(layout.chunks[axes().back()]),
        row_length_(layout.shape[axes().back()]),
        segments_per_row_(columns_.count(row_length_)),
        selected_before_(flags_->size() / row_length_ * segments_per_row_ + 1) {
    count_segments();
    list_cells();
  }

  void add_to_piece(std::int64_t number, Placement& placement) const override {
    const Cell& cell = cell_at(number);
    // Each list is written without a branch, so it needs one extra place.
    const Buffer<std::int64_t>& lists = placement.lists.emplace_back(2 * (cell.count + 1));
    Lists next = {.in_chunk = lists.data(), .in_user = lists.data() + cell.count + 1};
    add_lists(cell, next.in_chunk, next.in_user, placement);
    list_elements(placement, axes().front(), 0, 0, next);
  }

 private:
  struct Lists {
    std::int64_t* in_chunk;
    std::int64_t* in_user;
  };

  std::int64_t distinct(const Cell& cell) const override { return cell.count; }

  std::int64_t segment_count() const { return std::ssize(selected_before_.span()) - 1; }

  std::span<const std::uint8_t> flags_of(std::int64_t segment) const {
    const std::int64_t column = segment % segments_per_row_;
    const std::int64_t start = columns_.start(column);
    return std::span(*flags_).subspan(segment / segments_per_row_ * row_length_ + start,
                                      std::min(columns_.edge(column), row_length_ - start));
  }

  void count_segments() {
    parallel_for(segment_count(), {.max_grain = 4096, .min_grain = 64},
                 [&](std::int64_t begin, std::int64_t end) {
                   for (std::int64_t i = begin; i < end; ++i)
                     selected_before_[i + 1] = count_set(flags_of(i));
                 });
    selected_before_[0] = 0;
    std::partial_sum(selected_before_.span().begin(), selected_before_.span().end(),
                     selected_before_.data());
  }

  void list_cells() {
    std::vector<std::int64_t> counts;
    for (std::int64_t first = 0; first < segment_count(); first += segments_per_row_) {
      if (selected_before_[first] == selected_before_[first + segments_per_row_]) continue;
      const std::int64_t chunk = first_chunk_of_row(first / segments_per_row_);
      counts.resize(std::max<std::size_t>(counts.size(), chunk + segments_per_row_));
      for (std::int64_t i = 0; i < segments_per_row_; ++i) {
        counts[chunk + i] += selected_before_[first + i + 1] - selected_before_[first + i];
      }
    }
    std::vector<Cell> cells;
    for (std::int64_t chunk = 0; chunk < std::ssize(counts); ++chunk) {
      if (counts[chunk] > 0) cells.push_back({.chunk = chunk, .count = counts[chunk]});
    }
    set_cells(std::move(cells));
  }

  std::int64_t first_chunk_of_row(std::int64_t row) const {
    std::int64_t chunk = 0;
    std::int64_t stride = segments_per_row_;
    for (std::size_t axis = axes().back(); axis-- > axes().front();) {
      const std::int64_t length = layout().shape[axis];
      chunk += layout().chunks[axis].chunk_of(row % length) * stride;
      stride *= layout().chunks[axis].count(length);
      row /= length;
    }
    return chunk;
  }

  // `row` and `offset` are what the axes before `axis` contribute, in the mask and in the chunk.
  void list_elements(const Placement& placement, std::size_t axis, std::int64_t row,
                     std::int64_t offset, Lists& next) const {
    const std::int64_t stride = placement.strides[axis];
    if (axis == axes().back()) {
      return list_segment(row * segments_per_row_ + placement.position[axis], offset, stride, next);
    }
    const std::int64_t length = layout().shape[axis];
    const std::int64_t start = layout().chunks[axis].start(placement.position[axis]);
    for (std::int64_t i = 0; i < std::min(placement.shape[axis], length - start); ++i) {
      list_elements(placement, axis + 1, row * length + start + i, offset + i * stride, next);
    }
  }

  void list_segment(std::int64_t segment, std::int64_t offset, std::int64_t stride,
                    Lists& next) const {
    const std::int64_t first = selected_before_[segment];
    const std::int64_t count = selected_before_[segment + 1] - first;
    if (count == 0) return;
    std::int64_t* in_chunk = next.in_chunk;
    for (const std::uint8_t flag : flags_of(segment)) {
      *in_chunk = offset;
      in_chunk += flag != 0 ? 1 : 0;
      offset += stride;
    }
    for (std::int64_t i = 0; i < count; ++i) next.in_user[i] = (first + i) * user_stride_;
    next = {.in_chunk = in_chunk, .in_user = next.in_user + count};
  }

  std::shared_ptr<const std::vector<std::uint8_t>> flags_;
  std::int64_t user_stride_;
  const AxisGrid& columns_;
  std::int64_t row_length_;
  std::int64_t segments_per_row_;
  // How many elements are selected before each segment, and finally in all.
  Buffer<std::int64_t> selected_before_;
};

}  // namespace

std::unique_ptr<Factor> make_mask_factor(const Layout& layout, const MaskedAxes& mask,
                                         DimsView user_strides) {
  return std::make_unique<MaskFactor>(layout, mask, user_strides[mask.result_axis]);
}

}  // namespace blazarr
