#include "node/prepared_read.h"

#include <fmt/format.h>

#include "base/arithmetic.h"
#include "base/text.h"
#include "engine/device.h"
#include "engine/points/gather.h"
#include "engine/read/read.h"
#include "kernel/byte_swap.h"
#include "node/array_state.h"
#include "node/dimension_names.h"

namespace blazarr {
namespace {

ReadOptions checked(const Region::State& region, const View& out, ReadOptions options) {
  if (out.shape != region.selection.shape) {
    throw ArgumentError(fmt::format("the selection has shape {}, and the output {}",
                                    format_shape(region.selection.shape), format_shape(out.shape)));
  }
  if (out.device != kHost) {
    device::check_view({out.data, out.dtype, out.shape, {}, out.device});
    if (options.zero_copy) throw ArgumentError("zero_copy is not possible: the output is on a GPU");
  }
  if (options.zero_copy && region.array->converter() != nullptr) {
    throw ArgumentError("zero_copy is not possible: a view converts the values");
  }
  if (!region.array->dtype().has_variable_size()) {
    options.strings = nullptr;
  } else if (options.zero_copy) {
    throw ArgumentError("zero_copy is not possible: the elements vary in size");
  } else if (options.strings == nullptr) {
    throw ArgumentError("elements of variable size need ReadOptions::strings");
  }
  return options;
}

ResolvedSelection resolve_for(const Array& handle, const StoredArray& array,
                              const Selection& wanted) {
  const DimensionNames& own = array.metadata().dimension_names;
  if (wanted.names.empty() || !own.empty()) return resolve(wanted, array.layout(), own);
  DimensionNames names = names_of_axes(handle);
  names.resize(array.layout().shape.size());  // the handle may have been refreshed since
  return resolve(wanted, array.layout(), names);
}

}  // namespace

Region::State::State(const Array& handle, const Selection& wanted)
    : array(state_of(handle).stored()),
      selection(at_array(*array, [&] { return resolve_for(handle, *array, wanted); })),
      read_only(state_of(handle).read_only()) {}

bool differs_in_byte_order(const DataType& view, const DataType& array) {
  if (view == array || (view.has_variable_size() && array.has_variable_size())) return false;
  if (view.with_byte_order(std::endian::native) == array.with_byte_order(std::endian::native)) {
    return true;
  }
  throw ArgumentError(
      fmt::format("the array's type is {}, and the memory's is {}", array.name(), view.name()));
}

void for_each_row(DimsView shape, DimsView strides, std::int64_t item_size, std::int64_t offset,
                  FunctionRef<void(std::int64_t, std::size_t)> visit) {
  if (shape.empty()) return visit(offset, item_size);
  if (shape.size() == 1 && strides[0] == item_size) return visit(offset, shape[0] * item_size);
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    for_each_row(shape.subspan(1), strides.subspan(1), item_size, offset + i * strides[0], visit);
  }
}

PreparedRead::PreparedRead(const Region::State& region, const View& out, const ReadOptions& options,
                           bool now)
    : array_(region.array),
      data_(static_cast<std::byte*>(out.data)),
      device_(out.device),
      options_(checked(region, out, options)) {
  trace::count(trace::Counter::kReads);
  trace::count(trace::Counter::kBytesReturned, product(out.shape) * out.dtype.size());
  if (differs_in_byte_order(out.dtype, array_->dtype()) && device_ == kHost) {
    if (options.zero_copy) throw ArgumentError("zero_copy is not possible: the byte orders differ");
    to_swap_ = out;
  }
  const Shape strides = strides_of(out);
  if (now && !options.zero_copy && device_ == kHost &&
      gather_cached(*array_, region.selection, data_, strides, options.missing))
    return;
  plan_.emplace(array_->layout(), region.selection, strides);
}

void PreparedRead::run() const {
  if (device_ != kHost) {
    std::vector<BatchMember> alone;
    add_to(alone);
    read_members(alone);
  } else if (plan_) {
    read(*array_, *plan_, Scatter(*array_, data_, options_),
         options_.zero_copy ? CacheUse::kNone : CacheUse::kRead);
  }
  finish();
}

void PreparedRead::add_to(std::vector<BatchMember>& batch, Gaps gaps) const {
  if (plan_) batch.push_back({*array_, *plan_, Scatter(*array_, data_, options_, gaps), device_});
}

void PreparedRead::finish() const {
  array_->freshness().check_packing(array_->view().get());
  if (!to_swap_) return;
  const ByteSwap swap(array_->dtype(), to_swap_->dtype);
  for_each_row(
      to_swap_->shape, strides_of(*to_swap_), static_cast<std::int64_t>(to_swap_->dtype.size()), 0,
      [&](std::int64_t at, std::size_t size) { swap.apply({data_ + at, size}, data_ + at); });
}

}  // namespace blazarr
