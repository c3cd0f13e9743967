#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "base/arithmetic.h"
#include "base/text.h"
#include "blazarr/batch.h"
#include "engine/device.h"
#include "engine/read/read.h"
#include "engine/write/write.h"
#include "kernel/byte_swap.h"
#include "node/prepared_read.h"
#include "plan/broadcast.h"
#include "runtime/background.h"
#include "runtime/buffer.h"
#include "runtime/parallel.h"

namespace blazarr {
namespace {

class PreparedWrite {
 public:
  PreparedWrite(const Region::State& region, const ConstView& values, const WriteOptions& options)
      : array_(region.array),
        options_(options),
        plan_(array_->layout(), region.selection, bind_source(region, values)) {}

  void run() const {
    trace::count(trace::Counter::kWrites);
    write(*array_, plan_, source_, options_);
  }

 private:
  // Checks the values, sets `source_`, and returns its strides along the region's axes.
  Shape bind_source(const Region::State& region, const ConstView& values) {
    if (region.read_only) throw ReadOnlyError("the array is open for reading only");
    const DataType& dtype = array_->metadata().dtype;
    source_.data = static_cast<const std::byte*>(values.data);
    Shape strides = strides_of(values);
    source_.device = values.device;
    if (values.device != kHost) device::check_view(values);
    check_fields(dtype, values);
    if (differs_in_byte_order(values.dtype, dtype) && values.device == kHost) {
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
    if (source_.is_one_element && values.device != kHost && product(values.shape) > 0) {
      download_element(values);
    }
    return *broadcast;
  }

  void check_fields(const DataType& dtype, const ConstView& values) const {
    for (const ByteRange field : options_.fields) {
      if (dtype.has_variable_size() || field.offset >= dtype.size() ||
          field.size > dtype.size() - field.offset) {
        throw ArgumentError(fmt::format("a field lies outside an element of {}", dtype.name()));
      }
      if (values.device != kHost) throw UnsupportedError("fields cannot be written from a GPU");
    }
  }

  void download_element(const ConstView& values) {
    swapped_ = Buffer<std::byte>(values.dtype.size());
    device::copy({source_.data, values.device}, {swapped_.data()}, values.dtype.size());
    ByteSwap(values.dtype, array_->metadata().dtype).apply(swapped_.span(), swapped_.data());
    source_ = {.data = swapped_.data(), .is_one_element = true};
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

Footprint footprint_of(const Region::State& region, bool changes) {
  Footprint footprint = {.resource = region.array->identity(),
                         .changes = changes,
                         .io_concurrency = region.array->io().requests_at_once()};
  footprint.box.resize(region.array->layout().shape.size(), {.first = 0, .last = INT64_MAX});
  for (const Range& range : region.selection.ranges) {
    const std::int64_t end = range.start + (range.count - 1) * range.step;
    footprint.box[range.axis] = {.first = std::min(range.start, end),
                                 .last = std::max(range.start, end)};
  }
  return footprint;
}

template <class Prepared, class... Arguments>
Future start(const Region::State& region, const Arguments&... arguments) {
  auto prepared =
      at_array(*region.array, [&] { return std::make_shared<Prepared>(region, arguments...); });
  return run_in_background([prepared = std::move(prepared)] { prepared->run(); },
                           footprint_of(region, std::is_same_v<Prepared, PreparedWrite>));
}

}  // namespace

Region Array::select(const Selection& selection) const {
  return make_handle<Region>(*this, selection);
}

const Shape& Region::shape() const { return state_->selection.shape; }

const DataType& Region::dtype() const { return state_->array->dtype(); }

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

void read_batch(std::span<const BatchRead> reads) { read_batch(reads, Gaps::kMayFetch); }

void read_batch(std::span<const BatchRead> reads, Gaps gaps) {
  const trace::Span span(trace::Stage::kRead);
  std::deque<PreparedRead> prepared;
  std::vector<BatchMember> members;
  members.reserve(reads.size());
  for (const BatchRead& read : reads) {
    checkpoint();
    const Region::State region(read.array, read.selection);
    const ReadOptions options = {.missing = read.missing, .strings = read.strings};
    at_array(*region.array,
             [&] { prepared.emplace_back(region, read.out, options, true).add_to(members, gaps); });
  }
  read_members(members);
  for (const PreparedRead& read : prepared) read.finish();
}

}  // namespace blazarr
