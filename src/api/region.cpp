#include <fmt/format.h>

#include <algorithm>

#include "api/array_state.h"
#include "base/arithmetic.h"
#include "base/text.h"
#include "engine/gather.h"
#include "engine/read.h"
#include "engine/scatter.h"
#include "engine/write.h"
#include "kernel/byte_swap.h"
#include "plan/broadcast.h"
#include "runtime/background.h"
#include "runtime/buffer.h"

namespace blazarr {

struct Region::State {
  std::shared_ptr<const StoredArray> array;
  ResolvedSelection selection;
  bool read_only = true;
};

namespace {

// Whether the view has the array's type in another byte order. Throws if it has another type.
bool differs_in_byte_order(const DataType& view, const DataType& array) {
  if (view == array || (view.has_variable_size() && array.has_variable_size())) return false;
  if (view.with_byte_order(std::endian::native) == array.with_byte_order(std::endian::native)) {
    return true;
  }
  throw ArgumentError(
      fmt::format("the array's type is {}, and the memory's is {}", array.name(), view.name()));
}

template <class Void>
Shape strides_of(const BasicView<Void>& view) {
  return strides_or_dense(view.shape, view.strides, static_cast<std::int64_t>(view.dtype.size()));
}

// Calls `visit` with the offset and size of each run of a strided box's elements, in C order.
void for_each_row(DimsView shape, DimsView strides, std::int64_t item_size, std::int64_t offset,
                  FunctionRef<void(std::int64_t, std::size_t)> visit) {
  if (shape.empty()) return visit(offset, item_size);
  if (shape.size() == 1 && strides[0] == item_size) return visit(offset, shape[0] * item_size);
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    for_each_row(shape.subspan(1), strides.subspan(1), item_size, offset + i * strides[0], visit);
  }
}

// A read that is checked and planned, and no longer needs the selection. One that is wanted `now`
// needs no plan if it is of points that are all cached.
class PreparedRead {
 public:
  PreparedRead(const Region::State& region, const View& out, const ReadOptions& options, bool now)
      : array_(region.array),
        data_(static_cast<std::byte*>(out.data)),
        options_(checked(region, out, options)) {
    trace::count(trace::Counter::kReads);
    trace::count(trace::Counter::kBytesReturned, product(out.shape) * out.dtype.size());
    if (differs_in_byte_order(out.dtype, array_->metadata().dtype)) {
      if (options.zero_copy)
        throw ArgumentError("zero_copy is not possible: the byte orders differ");
      to_swap_ = out;
    }
    const Shape strides = strides_of(out);
    if (now && !options.zero_copy &&
        gather_cached(*array_, region.selection, data_, strides, options.missing))
      return;
    plan_.emplace(array_->layout(), region.selection, strides);
  }

  void run() const {
    if (plan_) {
      read(*array_, *plan_, Scatter(*array_, data_, options_),
           options_.zero_copy ? CacheUse::kNone : CacheUse::kRead);
    }
    if (!to_swap_) return;
    const ByteSwap swap(array_->metadata().dtype, to_swap_->dtype);
    for_each_row(
        to_swap_->shape, strides_of(*to_swap_), static_cast<std::int64_t>(to_swap_->dtype.size()),
        0, [&](std::int64_t at, std::size_t size) { swap.apply({data_ + at, size}, data_ + at); });
  }

 private:
  static ReadOptions checked(const Region::State& region, const View& out, ReadOptions options) {
    if (out.shape != region.selection.shape) {
      throw ArgumentError(fmt::format("the selection has shape {}, and the output {}",
                                      format_shape(region.selection.shape),
                                      format_shape(out.shape)));
    }
    if (!region.array->metadata().dtype.has_variable_size()) {
      options.strings = nullptr;
    } else if (options.zero_copy) {
      throw ArgumentError("zero_copy is not possible: the elements vary in size");
    } else if (options.strings == nullptr) {
      throw ArgumentError("elements of variable size need ReadOptions::strings");
    }
    return options;
  }

  std::shared_ptr<const StoredArray> array_;
  std::byte* data_;
  ReadOptions options_;
  std::optional<Plan> plan_;
  std::optional<View> to_swap_;
};

class PreparedWrite {
 public:
  PreparedWrite(const Region::State& region, const ConstView& values, const WriteOptions& options)
      : array_(region.array),
        options_(options),
        plan_(array_->layout(), region.selection, take(region, values)) {}

  void run() const {
    trace::count(trace::Counter::kWrites);
    write(*array_, plan_, source_, options_);
  }

 private:
  // Sets the source, and gives its strides along the region's axes.
  Shape take(const Region::State& region, const ConstView& values) {
    if (region.read_only) throw ReadOnlyError("the array is open for reading only");
    const DataType& dtype = array_->metadata().dtype;
    source_.data = static_cast<const std::byte*>(values.data);
    Shape strides = strides_of(values);
    if (differs_in_byte_order(values.dtype, dtype)) {
      swap_into_copy(values, strides);
      strides = strides_or_dense(values.shape, {}, static_cast<std::int64_t>(dtype.size()));
    }
    const std::optional broadcast =
        broadcast_strides(values.shape, strides, region.selection.shape);
    if (!broadcast) {
      throw ArgumentError(fmt::format("could not broadcast input array from shape {} into shape {}",
                                      format_shape(values.shape),
                                      format_shape(region.selection.shape)));
    }
    source_.is_one_element = std::ranges::count(*broadcast, 0) == std::ssize(*broadcast);
    return *broadcast;
  }

  void swap_into_copy(const ConstView& values, DimsView strides) {
    const ByteSwap swap(values.dtype, array_->metadata().dtype);
    const auto item_size = static_cast<std::int64_t>(values.dtype.size());
    swapped_ = Buffer<std::byte>(product(values.shape) * item_size);
    std::byte* next = swapped_.data();
    for_each_row(values.shape, strides, item_size, 0, [&](std::int64_t at, std::size_t size) {
      swap.apply({source_.data + at, size}, next);
      next += size;
    });
    source_.data = swapped_.data();
  }

  std::shared_ptr<const StoredArray> array_;
  WriteOptions options_;
  WriteSource source_;
  Buffer<std::byte> swapped_;
  Plan plan_;
};

class PreparedPrefetch final : public ChunkSink {
 public:
  explicit PreparedPrefetch(const Region::State& region)
      : array_(region.array),
        plan_(array_->layout(), region.selection, Shape(region.selection.shape.size())) {
    if (array_->cache() == nullptr) throw ArgumentError("prefetching needs an array with a cache");
  }

  void run() const { read(*array_, plan_, *this, CacheUse::kPrefetch); }

  // The cache has kept all that it can by the time a chunk gets here.
  void take_decoded(const Placement& /*placement*/, const std::byte* /*chunk*/) const override {}
  void take_encoded(const Placement& /*placement*/, const CodecChain& /*chain*/,
                    CodecInput& /*encoded*/) const override {}

 private:
  std::shared_ptr<const StoredArray> array_;
  Plan plan_;
};

// Errors that name no chunk name the array.
template <class Work>
auto at_array(const StoredArray& array, const Work& work) {
  return array.at_key(array.path(), work);
}

template <class Prepared, class... Arguments>
Future start(const Region::State& region, const Arguments&... arguments) {
  auto prepared =
      at_array(*region.array, [&] { return std::make_shared<Prepared>(region, arguments...); });
  return run_in_background([prepared = std::move(prepared)] { prepared->run(); });
}

}  // namespace

Region Array::select(const Selection& selection) const {
  auto region = std::make_shared<Region::State>();
  region->array = state_->stored();
  region->read_only = state_->read_only();
  const StoredArray& array = *region->array;
  region->selection = at_array(
      array, [&] { return resolve(selection, array.layout(), array.metadata().dimension_names); });
  return Region(std::move(region));
}

const Shape& Region::shape() const { return state_->selection.shape; }

const DataType& Region::dtype() const { return state_->array->metadata().dtype; }

std::int64_t Region::size() const { return product(shape()); }

void Region::read(const View& out, const ReadOptions& options) const {
  const trace::Span span(trace::Stage::kRead);
  at_array(*state_->array, [&] { PreparedRead(*state_, out, options, true).run(); });
}

void Region::write(const ConstView& values, const WriteOptions& options) const {
  const trace::Span span(trace::Stage::kWrite);
  at_array(*state_->array, [&] { PreparedWrite(*state_, values, options).run(); });
}

Future Region::read_async(const View& out, const ReadOptions& options) const {
  return start<PreparedRead>(*state_, out, options, false);
}

Future Region::write_async(const ConstView& values, const WriteOptions& options) const {
  return start<PreparedWrite>(*state_, values, options);
}

Future Region::prefetch() const { return start<PreparedPrefetch>(*state_); }

}  // namespace blazarr
