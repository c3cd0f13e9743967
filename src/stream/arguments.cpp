#include "stream/arguments.h"

#include <fmt/format.h>

#include "base/arithmetic.h"
#include "engine/device.h"
#include "kernel/convert.h"
#include "kernel/copy.h"
#include "plan/broadcast.h"

namespace blazarr {
namespace {

// An index for each axis, or null for one that is not named.
std::vector<const Index*> by_axis(const DimensionNames& names, const NamedIndex& index) {
  std::vector<const Index*> indices(names.size());
  for (const auto& [name, value] : index) {
    const std::optional<std::size_t> axis = find_axis(names, name);
    if (!axis) throw ArgumentError(fmt::format("the array has no dimension '{}'", name));
    if (std::exchange(indices[*axis], &value) != nullptr) {
      throw ArgumentError(fmt::format("dimension '{}' is given twice", name));
    }
  }
  return indices;
}

Selection to_selection(std::span<const Index* const> indices) {
  std::vector<Index> list;
  list.reserve(indices.size());
  for (const Index* index : indices) list.push_back(index != nullptr ? *index : Slice{});
  return Selection::orthogonal(std::move(list));
}

// In the C order of the selection's result.
std::vector<std::int64_t> list_lanes(std::vector<Range> ranges, DimsView lane_shape) {
  std::ranges::sort(ranges, {}, &Range::axis);
  std::vector<std::int64_t> lanes = {0};
  for (const Range& range : std::span(ranges).first(lane_shape.size())) {
    for (const std::int64_t outer : std::exchange(lanes, {})) {
      for (std::int64_t i = 0; i < range.count; ++i) {
        lanes.push_back(outer * lane_shape[range.axis] + range.start + i * range.step);
      }
    }
  }
  return lanes;
}

}  // namespace

Selection select_by_name(const DimensionNames& names, const NamedIndex& index) {
  return to_selection(by_axis(names, index));
}

RowAddress address_rows(const RowLayout& layout, const DimensionNames& names,
                        const NamedIndex& index) {
  const std::vector<const Index*> indices = by_axis(names, index);
  const std::size_t rows = layout.axis();
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    const Index* const given = indices[axis];
    if (given == nullptr) continue;
    if (axis > rows) {
      throw ArgumentError(
          fmt::format("a row is pushed whole, so '{}' takes no index", *names[axis]));
    }
    if (std::holds_alternative<std::int64_t>(*given)) continue;
    if (axis == rows || !std::holds_alternative<Slice>(*given)) {
      throw ArgumentError(
          fmt::format("'{}' takes an integer{}", *names[axis], axis == rows ? "" : " or a slice"));
    }
  }
  Layout lanes_alone;
  lanes_alone.shape.assign(layout.lane_shape().begin(), layout.lane_shape().end());
  ResolvedSelection lanes = resolve(to_selection(std::span(indices).first(rows)), lanes_alone, {});
  RowAddress address;
  if (product(lanes.shape) > 0) {
    address.lanes = list_lanes(std::move(lanes.ranges), layout.lane_shape());
  }
  address.shape = std::move(lanes.shape);
  address.shape.insert(address.shape.end(), layout.row_shape().begin(), layout.row_shape().end());
  if (indices[rows] != nullptr) address.row = std::get<std::int64_t>(*indices[rows]);
  return address;
}

DenseValues::DenseValues(const ConstView& values, const DataType& dtype)
    : data_(static_cast<const std::byte*>(values.data)), device_(values.device) {
  if (device_ != kHost) device::check_view(values);
  const std::int64_t count = product(values.shape);
  if (count == 0) return;
  const auto item_size = static_cast<std::int64_t>(values.dtype.size());
  const Piece piece =
      box_piece(values.shape, dense_strides(values.shape, item_size),
                strides_or_dense(values.shape, values.strides, item_size), item_size);
  if (device_ != kHost && (values.dtype != dtype || !piece.is_contiguous())) {
    if (values.dtype == dtype) {
      gathered_on_device_ = device::allocate(device_, count * item_size);
    } else {
      device_ = kHost;
    }
    std::byte* const gathered =
        device_ == kHost ? gathered_.reserve(count * item_size).data() : gathered_on_device_.get();
    device::copy(values, {gathered, device_});
    data_ = gathered;
  } else if (!piece.is_contiguous()) {
    std::byte* const gathered = gathered_.reserve(count * item_size).data();
    copy_to_chunk(piece, data_, gathered);
    data_ = gathered;
  }
  if (values.dtype == dtype) return;
  std::byte* const converted = converted_.reserve(count * dtype.size()).data();
  Conversion(values.dtype, dtype).apply(ByteSpan(data_, count * item_size), converted);
  data_ = converted;
}

}  // namespace blazarr
