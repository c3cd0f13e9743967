// A mask's elements are listed one chunk at a time, when that chunk is reached. Until then it takes
// a number for each stretch: the part of one of the mask's rows that lies in one chunk.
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
        row_stretches_(columns_.count(row_length_)),
        before_(flags_->size() / row_length_ * row_stretches_ + 1) {
    count_stretches();
    list_cells();
  }

  void add_to_piece(std::int64_t number, Placement& placement) const override {
    const Cell& cell = cell_at(number);
    // Each list is written without a branch, so it has one spare place.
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

  std::int64_t stretch_count() const { return std::ssize(before_.span()) - 1; }

  std::span<const std::uint8_t> flags_of(std::int64_t stretch) const {
    const std::int64_t column = stretch % row_stretches_;
    const std::int64_t start = columns_.start(column);
    return std::span(*flags_).subspan(stretch / row_stretches_ * row_length_ + start,
                                      std::min(columns_.edge(column), row_length_ - start));
  }

  void count_stretches() {
    parallel_for(stretch_count(), {.max_grain = 4096, .min_grain = 64},
                 [&](std::int64_t begin, std::int64_t end) {
                   for (std::int64_t i = begin; i < end; ++i)
                     before_[i + 1] = count_set(flags_of(i));
                 });
    before_[0] = 0;
    std::partial_sum(before_.span().begin(), before_.span().end(), before_.data());
  }

  void list_cells() {
    std::vector<std::int64_t> counts;
    for (std::int64_t first = 0; first < stretch_count(); first += row_stretches_) {
      if (before_[first] == before_[first + row_stretches_]) continue;
      const std::int64_t chunk = first_chunk_of_row(first / row_stretches_);
      counts.resize(std::max<std::size_t>(counts.size(), chunk + row_stretches_));
      for (std::int64_t i = 0; i < row_stretches_; ++i) {
        counts[chunk + i] += before_[first + i + 1] - before_[first + i];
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
    std::int64_t stride = row_stretches_;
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
      return list_stretch(row * row_stretches_ + placement.position[axis], offset, stride, next);
    }
    const std::int64_t length = layout().shape[axis];
    const std::int64_t start = layout().chunks[axis].start(placement.position[axis]);
    for (std::int64_t i = 0; i < std::min(placement.shape[axis], length - start); ++i) {
      list_elements(placement, axis + 1, row * length + start + i, offset + i * stride, next);
    }
  }

  void list_stretch(std::int64_t stretch, std::int64_t offset, std::int64_t stride,
                    Lists& next) const {
    const std::int64_t first = before_[stretch];
    const std::int64_t count = before_[stretch + 1] - first;
    if (count == 0) return;
    std::int64_t* in_chunk = next.in_chunk;
    for (const std::uint8_t flag : flags_of(stretch)) {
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
  std::int64_t row_stretches_;
  // For each stretch and the end: how many elements are selected before it.
  Buffer<std::int64_t> before_;
};

}  // namespace

std::unique_ptr<Factor> make_mask_factor(const Layout& layout, const MaskedAxes& mask,
                                         DimsView user_strides) {
  return std::make_unique<MaskFactor>(layout, mask, user_strides[mask.result_axis]);
}

}  // namespace blazarr
