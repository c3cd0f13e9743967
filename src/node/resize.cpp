// Changes the shape of an array. Every change starts from the stored document, never the handle's.
#include "node/resize.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

#include "base/arithmetic.h"
#include "base/text.h"
#include "engine/device.h"
#include "engine/same_decoding.h"
#include "engine/write/shrink.h"
#include "format/array_document.h"
#include "node/array_state.h"
#include "node/consolidation.h"
#include "node/metadata_io.h"
#include "node/progress_record.h"

namespace blazarr {
namespace {

// This runs before the new shape is committed. Otherwise a kill could leave values outside the
// shape, which would reappear when the array grows.
void erase_what_is_cut_off(const StoredArray& array, const Shape& new_shape) {
  Shape kept = array.metadata().shape;
  std::ranges::transform(kept, new_shape, kept.begin(), std::ranges::min);
  if (kept == array.metadata().shape) return;
  cut_progress(array, kept);
  erase_outside(array, kept);
}

// Returns a handle to the array as it was committed.
Array change_shape(Array::State& state, FunctionRef<Shape(const ArrayMetadata&)> new_shape) {
  state.require_writable();
  Store& store = state.store();
  const int zarr_format = state.documents()->zarr_format;
  const auto bind = [&](const Json& document) {
    return std::make_shared<Array::State>(NodeHandle(state.location(), true),
                                          std::make_shared<NodeDocuments>(NodeDocuments{
                                              .zarr_format = zarr_format,
                                              .document = document,
                                              .v2_attributes = state.documents()->v2_attributes}));
  };
  std::shared_ptr<Array::State> changed;
  const std::string key = join_path(state.path(), document_key(zarr_format, NodeKind::kArray));
  edit_document(store, key, [&](Json& document) {
    if (document.is_null()) require_node(nullptr, store, state.path(), NodeKind::kArray);
    const std::shared_ptr<const StoredArray> old = bind(document)->stored();
    const Shape shape = new_shape(old->metadata());
    const Shape unit = old->is_sharded() ? max_edges(old->layout().chunks) : Shape(shape.size(), 1);
    set_shape(document, zarr_format, shape, unit);
    changed = bind(document);
    if (shape != old->metadata().shape) store.check_conditional_writes(key);
    erase_what_is_cut_off(*old, shape);
    return shape != old->metadata().shape;
  });
  state.reload();
  update_consolidated_above(store, state.path(), zarr_format);
  return handle_to<Array>(std::move(changed));
}

void check_appendable(const ConstView& values, const ArrayMetadata& array, std::size_t axis) {
  if (axis >= array.shape.size()) {
    throw ArgumentError(
        fmt::format("an array of shape {} has no axis {}", format_shape(array.shape), axis));
  }
  Shape expected = array.shape;
  if (values.shape.size() == expected.size()) {
    expected[axis] = std::max<std::int64_t>(values.shape[axis], 0);
  }
  if (values.shape != expected) {
    throw ArgumentError(fmt::format(
        "values of shape {} are not compatible with the array's {} for appending along axis {}",
        format_shape(values.shape), format_shape(array.shape), axis));
  }
  if (values.dtype.with_byte_order(std::endian::native) !=
      array.dtype.with_byte_order(std::endian::native)) {
    throw ArgumentError(fmt::format("cannot append values of type {} to an array of {}",
                                    values.dtype.name(), array.dtype.name()));
  }
}

}  // namespace

void grow_to(const Array& array, std::size_t axis, std::int64_t length) {
  change_shape(state_of(array), [&](const ArrayMetadata& stored) {
    Shape shape = stored.shape;
    shape.at(axis) = std::max(shape.at(axis), length);
    return shape;
  });
}

void Array::resize(const Shape& shape) const {
  change_shape(*state_, [&](const ArrayMetadata& array) {
    if (!same_decoding(*state_->stored(), array)) {
      throw StoreError(ESTALE, "the array has been replaced; call refresh() or open it again");
    }
    if (shape.size() != array.shape.size()) {
      throw ArgumentError(fmt::format("cannot resize {} to {}: the number of dimensions differs",
                                      format_shape(array.shape), format_shape(shape)));
    }
    return shape;
  });
}

Shape Array::append(const ConstView& values, std::size_t axis, const WriteOptions& options) const {
  if (values.device != kHost) device::check_view(values);
  const Array grown = change_shape(*state_, [&](const ArrayMetadata& array) {
    check_appendable(values, array, axis);
    Shape shape = array.shape;
    const std::optional<std::int64_t> length = checked_add(shape[axis], values.shape[axis]);
    if (!length) throw ArgumentError("the array's length would overflow");
    shape[axis] = *length;
    return shape;
  });
  Shape shape = grown.shape();
  std::vector<Index> part(shape.size(), Slice{});
  part[axis] = Slice{.start = shape[axis] - values.shape[axis]};
  grown.select(Selection(std::move(part))).write(values, options);
  return shape;
}

}  // namespace blazarr
