#include "plan/resolve_selection.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "blazarr/errors.h"
#include "plan/broadcast.h"

namespace blazarr {
namespace {

using Mode = Selection::Mode;

constexpr std::size_t kMaxResultRank = 64;

std::int64_t position(std::int64_t index, std::size_t axis, std::int64_t length) {
  if (index < -length || index >= length) throw_out_of_bounds(index, axis, length);
  return index < 0 ? index + length : index;
}

Range clip(const Slice& slice, std::int64_t length) {
  if (slice.step == 0) throw ArgumentError("slice step cannot be zero");
  const bool forward = slice.step > 0;
  const std::int64_t lowest = forward ? 0 : -1;
  const std::int64_t highest = forward ? length : length - 1;
  const auto bound = [&](std::optional<std::int64_t> given, std::int64_t fallback) {
    return given ? std::clamp(*given < 0 ? *given + length : *given, lowest, highest) : fallback;
  };
  const std::int64_t start = bound(slice.start, forward ? lowest : highest);
  const std::int64_t stop = bound(slice.stop, forward ? highest : lowest);
  const std::int64_t step = std::max(slice.step, -INT64_MAX);
  const std::int64_t span = std::max<std::int64_t>(forward ? stop - start : start - stop, 0);
  const std::int64_t count = ceil_divide(span, std::abs(step));
  return {.start = start, .step = count > 1 ? step : 1, .count = count};
}

// The coordinates of the elements that a mask picks, in C order: an array for each axis.
std::vector<std::vector<std::int64_t>> nonzero(const Mask& mask) {
  const std::span flags(mask.data, product(mask.shape));
  const auto count = static_cast<std::size_t>(count_set(flags));
  std::vector<std::vector<std::int64_t>> coordinates(mask.shape.size());
  if (count == 0) return coordinates;
  // The last axis is written without a branch, so it needs one extra place.
  std::vector<std::int64_t>& last = coordinates.back();
  last.resize(count + 1);
  for (auto& axis : coordinates) axis.reserve(count);
  const std::int64_t row_length = mask.shape.back();
  std::size_t found = 0;
  for (std::int64_t row = 0; found < count && row * row_length < std::ssize(flags); ++row) {
    for (std::int64_t i = 0; i < row_length && found < count; ++i) {
      last[found] = i;
      found += flags[row * row_length + i] != 0 ? 1 : 0;
    }
    std::int64_t rest = row;
    for (std::size_t axis = mask.shape.size() - 1; axis-- > 0; rest /= mask.shape[axis]) {
      coordinates[axis].resize(found, rest % mask.shape[axis]);
    }
  }
  for (auto& axis : coordinates) axis.resize(found);
  return coordinates;
}

std::size_t axes_taken(const Index& index) {
  if (const auto* mask = std::get_if<Mask>(&index)) return mask->shape.size();
  return std::holds_alternative<Ellipsis>(index) || std::holds_alternative<NewAxis>(index) ? 0 : 1;
}

// Takes the indices from left to right.
class Resolver {
 public:
  Resolver(const Layout& layout, Mode mode) : layout_(layout), mode_(mode) {
    result_.shape.reserve(layout.shape.size());
    result_.ranges.reserve(layout.shape.size());
  }

  ResolvedSelection run(std::span<const Index> indices) && {
    const std::size_t rank = layout_.shape.size();
    std::size_t taken = 0;
    for (const Index& index : indices) taken += axes_taken(index);
    if (taken > rank) {
      throw IndexError(fmt::format(
          "too many indices for array: array is {}-dimensional, but {} were indexed", rank, taken));
    }
    ellipsis_axes_ = rank - taken;
    has_one_array_ =
        std::ranges::count_if(indices, [](const Index& index) {
          return std::holds_alternative<Indices>(index) || std::holds_alternative<Mask>(index);
        }) == 1;
    for (const Index& index : indices) std::visit([&](const auto& each) { add(each); }, index);
    while (axis_ < rank) add(Slice{});
    const Shape broadcast = broadcast_shape(arrays_);
    if (result_.shape.size() + broadcast.size() > kMaxResultRank) {
      throw IndexError(fmt::format("the result would have over {} dimensions", kMaxResultRank));
    }
    if (!arrays_.empty()) insert_broadcast_axes(broadcast);
    if (!checked_product(result_.shape, static_cast<std::int64_t>(layout_.item_size))) {
      throw LimitError("the size of the selection overflows");
    }
    return std::move(result_);
  }

 private:
  std::int64_t length() const { return layout_.shape[axis_]; }

  void add(std::int64_t index) {
    if (mode_ == Mode::kBlocks) {
      const std::int64_t block = position(index, axis_, layout_.objects[axis_].count(length()));
      return add(Slice{.start = block, .stop = block + 1});
    }
    result_.ranges.push_back({.axis = axis_, .start = position(index, axis_, length())});
    note_advanced();
    ++axis_;
  }

  void add(const Slice& slice) {
    Range range = mode_ == Mode::kBlocks ? clip_blocks(slice) : clip(slice, length());
    range.axis = axis_++;
    range.result_axis = result_.shape.size();
    result_.ranges.push_back(range);
    result_.shape.push_back(range.count);
    after_gap_ = first_advanced_.has_value();
  }

  void add(Ellipsis /*unused*/) {
    if (std::exchange(had_ellipsis_, true)) {
      throw IndexError("an index can only have a single ellipsis ('...')");
    }
    for (std::size_t i = 0; i < ellipsis_axes_; ++i) add(Slice{});
    after_gap_ = first_advanced_.has_value();
  }

  void add(NewAxis /*unused*/) {
    result_.shape.push_back(1);
    after_gap_ = first_advanced_.has_value();
  }

  void add(const Indices& indices) {
    if (indices.shape.empty()) return add(*indices.data);
    check_array_allowed(indices.shape.size());
    if (mode_ == Mode::kOrthogonal) {
      const Coordinates list = {.axis = axis_++,
                                .data = indices.data,
                                .strides = strides_or_dense(indices.shape, indices.strides, 1)};
      result_.point_sets.push_back({.coordinates = {list}, .result_axes = {result_.shape.size()}});
      result_.shape.push_back(indices.shape[0]);
      return;
    }
    note_advanced();
    arrays_.push_back({.axis = axis_++, .indices = indices});
  }

  void add(const Mask& mask) {
    check_array_allowed(mask.shape.size());
    if (mask.shape.empty()) {
      note_advanced();
      arrays_.push_back({.axis = std::nullopt, .indices = {.shape = {*mask.data != 0 ? 1 : 0}}});
      return;
    }
    for (std::size_t i = 0; i < mask.shape.size(); ++i) {
      if (mask.shape[i] == layout_.shape[axis_ + i] || mask.shape[i] == 0) continue;
      throw IndexError(fmt::format(
          "boolean index did not match indexed array along axis {}; size of axis is {} but size of "
          "corresponding boolean axis is {}",
          axis_ + i, layout_.shape[axis_ + i], mask.shape[i]));
    }
    if (mode_ == Mode::kNumpy && has_one_array_) return add_only_array(mask);
    for (auto& list : nonzero(mask)) add(Indices::of(result_.owned.emplace_back(std::move(list))));
  }

  void add_only_array(const Mask& mask) {
    auto flags =
        std::make_shared<std::vector<std::uint8_t>>(mask.data, mask.data + product(mask.shape));
    note_advanced();
    arrays_.push_back({.axis = std::nullopt, .indices = {.shape = {count_set(*flags)}}});
    result_.mask = {.first_axis = axis_, .rank = mask.shape.size(), .flags = std::move(flags)};
    axis_ += mask.shape.size();
  }

  void check_array_allowed(std::size_t rank) const {
    if (mode_ == Mode::kBlocks) throw IndexError("blocks are selected by integers and slices");
    if (mode_ == Mode::kOrthogonal && rank != 1) {
      throw IndexError(fmt::format("an orthogonal index must have one axis, not {}", rank));
    }
  }

  Range clip_blocks(const Slice& slice) const {
    if (slice.step != 1) throw IndexError("a slice of blocks must have a step of 1");
    const AxisGrid& grid = layout_.objects[axis_];
    const Range blocks = clip(slice, grid.count(length()));
    return clip({grid.start(blocks.start), grid.start(blocks.start + blocks.count)}, length());
  }

  // Applies NumPy's rule for advanced indices, which are index arrays and the integers beside them.
  // Their axes go where the first of them stood. If another kind of index stands between two of
  // them, their axes come first instead.
  void note_advanced() {
    if (after_gap_) first_advanced_ = 0;
    if (!first_advanced_) first_advanced_ = result_.shape.size();
  }

  void insert_broadcast_axes(const Shape& broadcast) {
    const std::size_t first = first_advanced_.value_or(0);
    for (Range& range : result_.ranges) {
      if (range.result_axis && *range.result_axis >= first) *range.result_axis += broadcast.size();
    }
    result_.shape.insert(result_.shape.begin() + static_cast<std::ptrdiff_t>(first),
                         broadcast.begin(), broadcast.end());
    if (result_.mask) {
      result_.mask->result_axis = first;
    } else if (checked_product(broadcast).value_or(0) > 0) {
      result_.point_sets = independent_point_sets(arrays_, broadcast, first);
    }
  }

  const Layout& layout_;
  Mode mode_;
  ResolvedSelection result_;
  std::size_t axis_ = 0;
  std::size_t ellipsis_axes_ = 0;
  bool had_ellipsis_ = false;
  bool has_one_array_ = false;
  std::vector<AxisIndices> arrays_;
  std::optional<std::size_t> first_advanced_;
  bool after_gap_ = false;
};

std::vector<Index> in_axis_order(const Selection& selection, std::size_t rank,
                                 std::span<const std::optional<std::string>> names) {
  std::vector<Index> indices(rank, Slice{});
  for (std::size_t i = 0; i < selection.names.size(); ++i) {
    const std::string& name = selection.names[i];
    if (const auto count = std::ranges::count(names, name); count != 1) {
      throw IndexError(
          fmt::format("{} dimension is named '{}'", count ? "more than one" : "no", name));
    }
    if (std::ranges::count(selection.names, name) > 1 || axes_taken(selection.indices.at(i)) != 1) {
      throw IndexError(fmt::format("the dimension '{}' takes one index, along one axis", name));
    }
    indices[std::ranges::find(names, name) - names.begin()] = selection.indices[i];
  }
  return indices;
}

}  // namespace

// Counts eight flags at a time, by setting the top bit of each nonzero byte and summing those bits.
std::int64_t count_set(std::span<const std::uint8_t> flags) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  constexpr std::uint64_t kLowBits = 0x7F * kOnes;
  std::uint64_t count = 0;
  for (; flags.size() >= sizeof count; flags = flags.subspan(sizeof count)) {
    const auto word = load_le<std::uint64_t>(std::as_bytes(flags).data());
    count += ((((word & kLowBits) + kLowBits) | word) >> 7U & kOnes) * kOnes >> 56U;
  }
  return static_cast<std::int64_t>(count + flags.size()) - std::ranges::count(flags, 0);
}

void throw_out_of_bounds(std::int64_t index, std::size_t axis, std::int64_t length) {
  throw IndexError(
      fmt::format("index {} is out of bounds for axis {} with size {}", index, axis, length));
}

ResolvedSelection resolve(const Selection& selection, const Layout& layout,
                          std::span<const std::optional<std::string>> dimension_names) {
  Resolver resolver(layout, selection.mode);
  if (selection.names.empty()) return std::move(resolver).run(selection.indices);
  return std::move(resolver).run(in_axis_order(selection, layout.shape.size(), dimension_names));
}

}  // namespace blazarr
