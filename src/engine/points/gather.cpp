#include "engine/points/gather.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/arithmetic.h"
#include "engine/points/chunk_table.h"
#include "kernel/copy.h"
#include "plan/point_locator.h"
#include "runtime/parallel.h"

namespace blazarr {
namespace {

// This many points are prefetched before any of them is copied.
constexpr std::int64_t kBlock = 256;
constexpr std::int64_t kLeastBlocksPerThread = 8;

// The selection as one set of points over every axis in order, if it is that.
std::optional<PointSet> as_points(const ResolvedSelection& selection) {
  const auto is_single = [](const Range& range) { return range.count == 1; };
  const auto varies = [](const PointSet& set) { return !set.result_axes.empty(); };
  if (std::ranges::count_if(selection.point_sets, varies) != 1 ||
      !std::ranges::all_of(selection.ranges, is_single)) {
    return std::nullopt;
  }
  PointSet points = *std::ranges::find_if(selection.point_sets, varies);
  const Shape constant(points.result_axes.size(), 0);
  for (const Range& range : selection.ranges) {
    points.coordinates.push_back({.axis = range.axis, .data = &range.start, .strides = constant});
  }
  for (const PointSet& set : selection.point_sets) {
    if (varies(set)) continue;
    for (const Coordinates& one : set.coordinates) {
      points.coordinates.push_back({.axis = one.axis, .data = one.data, .strides = constant});
    }
  }
  std::ranges::sort(points.coordinates, {}, &Coordinates::axis);
  return points;
}

// The addresses from a strided box's lowest byte to its highest.
ByteRange addresses_of(const void* data, DimsView shape, DimsView strides, std::int64_t stride_unit,
                       std::size_t item_size) {
  ByteRange range = {.offset = reinterpret_cast<std::uintptr_t>(data), .size = item_size};
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const std::int64_t reach = (shape[i] - 1) * strides[i] * stride_unit;
    range.offset += std::min<std::int64_t>(reach, 0);
    range.size += std::abs(reach);
  }
  return range;
}

bool overlaps(const PointSet& points, DimsView result_shape, ByteRange out) {
  return std::ranges::any_of(points.coordinates, [&](const Coordinates& along) {
    const ByteRange indices =
        addresses_of(along.data, along_set(points, result_shape), along.strides,
                     sizeof(std::int64_t), sizeof(std::int64_t));
    return indices.offset < out.end() && out.offset < indices.end();
  });
}

class Gather {
 public:
  Gather(const StoredArray& array, const PointSet& points, DimsView shape, std::byte* out,
         DimsView strides)
      : locator_(array.layout(), points, shape),
        user_offsets_(
            FlatSequence::of_offsets(along_set(points, shape), along_set(points, strides))),
        table_(array),
        out_(out),
        item_size_(array.layout().item_size),
        converter_(array.converter()) {}

  bool run(Missing missing) {
    parallel_for(ceil_divide(locator_.point_count(), kBlock),
                 {.max_grain = 256, .min_grain = kLeastBlocksPerThread},
                 [&](std::int64_t begin, std::int64_t end) {
                   const trace::Span span(trace::Stage::kCopy);
                   gather(begin * kBlock, std::min(end * kBlock, locator_.point_count()));
                 });
    if (!table_.finish(missing)) return false;
    trace::count(trace::Counter::kBytesCopied, locator_.point_count() * item_size_);
    return true;
  }

 private:
  using Sources = std::array<const std::byte*, kBlock>;

  void gather(std::int64_t begin, std::int64_t end) {
    Sources sources;  // uninitialized, since `find` sets them
    for (std::int64_t first = begin; first < end && !table_.has_missed(); first += kBlock) {
      const auto block = std::span(sources).first(std::min(kBlock, end - first));
      if (!find(first, block)) return;
      if (converter_ != nullptr) {
        convert(first, block);
      } else {
        move(first, block, item_size_);
      }
    }
  }

  void convert(std::int64_t first, std::span<const std::byte*> sources) const {
    static_assert(kBlock <= ViewStep::kBlock);
    // These are uninitialized, since they are written before they are read.
    std::array<std::byte, kBlock * ViewStep::kMaxItemSize> stored;
    std::array<std::byte, kBlock * ViewStep::kMaxItemSize> converted;
    const std::size_t size = converter_->dtype().size();
    with_constant_size(item_size_, [&](auto stored_size) {
      for (std::size_t i = 0; i < sources.size(); ++i) {
        std::memcpy(&stored[i * stored_size], sources[i], stored_size);
        sources[i] = &converted[i * size];
      }
    });
    converter_->apply(std::span(stored).first(sources.size() * item_size_), converted.data());
    move(first, sources, size);
  }

  bool find(std::int64_t first, std::span<const std::byte*> sources) {
    // These are uninitialized, since `locate` sets them.
    std::array<std::int64_t, kBlock> chunks;
    std::array<std::int64_t, kBlock> offsets;
    locator_.locate(first, {chunks.data(), sources.size()}, {offsets.data(), sources.size()});
    const std::byte* const absent = table_.absent();
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const std::byte* const chunk = table_.find(chunks[i]);
      if (chunk == nullptr) return false;
      sources[i] = chunk + (chunk == absent ? 0 : offsets[i]);
      __builtin_prefetch(sources[i]);
    }
    return true;
  }

  void move(std::int64_t first, std::span<const std::byte* const> sources,
            std::size_t item_size) const {
    with_constant_size(item_size, [&, out = out_, offsets = user_offsets_.view()](auto size) {
      std::int64_t point = first;
      for (const std::byte* source : sources) std::memcpy(out + offsets[point++], source, size);
    });
  }

  PointLocator locator_;
  FlatSequence user_offsets_;
  ChunkTable table_;
  std::byte* out_;
  std::size_t item_size_;
  const Converter* converter_;
};

}  // namespace

bool gather_cached(const StoredArray& array, const ResolvedSelection& selection, std::byte* out,
                   DimsView strides, Missing missing) {
  if (selection.point_sets.empty() || array.metadata().dtype.has_variable_size()) return false;
  if (array.converter() != nullptr && !array.converter()->is_uniform()) return false;
  const std::int64_t count = product(selection.shape);
  if (count == 0 || !ChunkTable::suits(array, count)) return false;
  const std::optional<PointSet> points = as_points(selection);
  // Unlike a plan, this reads indices after it has written results.
  const ByteRange written = addresses_of(out, selection.shape, strides, 1, array.dtype().size());
  return points && !overlaps(*points, selection.shape, written) &&
         Gather(array, *points, selection.shape, out, strides).run(missing);
}

}  // namespace blazarr
