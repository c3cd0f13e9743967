#include "measurements.h"

#include <algorithm>
#include <cmath>

#include "blazarr/verify.h"
#include "output.h"
#include "value_parsers.h"
#include "values.h"

namespace blazarr::cli {
namespace {

constexpr std::uint64_t kSampleBytes = 8 << 20;
constexpr std::int64_t kMaxChunks = 4096;
constexpr std::size_t kMaxRemembered = 4096;

// The median of a few rounds, or of one if that is slow. Each round returns its seconds.
double median_time(const std::function<double()>& round) {
  constexpr std::size_t kMaxRounds = 7;
  constexpr double kEnoughSeconds = 0.3;
  std::vector<double> times;
  const Clock::time_point start = Clock::now();
  do {
    Interruptible::poll_if_due();
    times.push_back(round());
  } while (times.size() < kMaxRounds && seconds_since(start) < kEnoughSeconds);
  std::ranges::sort(times);
  return times[(times.size() - 1) / 2];
}

double time_of(const std::function<void()>& work) {
  const Clock::time_point start = Clock::now();
  work();
  return seconds_since(start);
}

std::uint64_t max_read_bytes() { return settings().memory.value_or(0) / 2; }

}  // namespace

void grow_evenly(Shape& edges, const Shape& limits, const std::vector<bool>& chosen,
                 std::int64_t elements) {
  while (product(edges) <= elements / 2) {
    std::optional<std::size_t> shortest;
    for (std::size_t axis = edges.size(); axis-- > 0;) {
      if (!chosen[axis] || edges[axis] >= limits[axis]) continue;
      if (!shortest || edges[axis] < edges[*shortest]) shortest = axis;
    }
    if (!shortest) return;
    edges[*shortest] = std::min(2 * edges[*shortest], limits[*shortest]);
  }
}

Measurements::Measurements(Array array)
    : array_(std::move(array)), shape_(array_.shape()), grid_(grid_of(array_)) {
  std::uint64_t seen = 0;
  list_stored(array_, [&](std::span<const std::int64_t> position) {
    const std::size_t slot = ++seen <= kMaxRemembered ? stored_.size() : random_() % seen;
    if (slot == stored_.size() && slot < kMaxRemembered) stored_.emplace_back();
    if (slot < stored_.size()) stored_[slot].assign(position.begin(), position.end());
  });
}

std::uint64_t Measurements::chunk_bytes() const {
  return std::max<std::uint64_t>(product(grid_.chunks) * array_.dtype().size(), 1);
}

Shape Measurements::random_index() {
  const Shape* object =
      stored_.empty() || !grid_.is_regular ? nullptr : &stored_[random_() % stored_.size()];
  Shape index;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    const std::int64_t start = object != nullptr ? (*object)[axis] * grid_.objects[axis] : 0;
    const std::int64_t length =
        object != nullptr ? std::min(grid_.objects[axis], shape_[axis] - start) : shape_[axis];
    index.push_back(start + static_cast<std::int64_t>(random_() % length));
  }
  return index;
}

Shape Measurements::extent_within(const std::vector<bool>& free, std::uint64_t bytes) const {
  Shape extent(shape_.size(), 1);
  grow_evenly(extent, count_cells(shape_, grid_.chunks), free,
              std::min<std::int64_t>(bytes / chunk_bytes(), kMaxChunks));
  for (std::size_t axis = 0; axis < extent.size(); ++axis) {
    extent[axis] = free[axis] ? std::min(extent[axis] * grid_.chunks[axis], shape_[axis]) : 1;
  }
  return extent;
}

Region Measurements::region_at(const Shape& index, const Shape& extent) const {
  std::vector<Index> slices;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    std::int64_t start = std::min(index[axis], shape_[axis] - extent[axis]);
    if (extent[axis] > 1) start -= start % grid_.chunks[axis];
    slices.emplace_back(Slice{start, start + extent[axis]});
  }
  return array_.select(Selection(std::move(slices)));
}

ReadMeasurement Measurements::time_slice(const std::vector<bool>& free) {
  const Shape extent = extent_within(free, max_read_bytes());
  Values values(region_at(random_index(), extent));
  ReadMeasurement result = {.bytes = static_cast<double>(array_.dtype().size())};
  result.seconds = median_time([&] {
    const Region region = region_at(random_index(), extent);
    return time_of([&] { values.read(region); });
  });
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    const std::int64_t length = free[axis] ? shape_[axis] : 1;
    const std::int64_t edge = grid_.chunks[axis];
    const std::int64_t touched = ((length - 1) / edge + 1) * edge;
    result.is_estimate |= extent[axis] < length;
    result.seconds *= static_cast<double>(length) / static_cast<double>(extent[axis]);
    result.bytes *= static_cast<double>(length);
    result.amplification *= static_cast<double>(touched) / static_cast<double>(length);
  }
  return result;
}

ReadMeasurement Measurements::time_points(std::int64_t count) {
  const auto chunks = static_cast<double>(product(count_cells(shape_, grid_.chunks)));
  // How many chunks that many points fall in, on average.
  const auto touched = [&](std::int64_t points) {
    return chunks * -std::expm1(static_cast<double>(points) * std::log1p(-1 / chunks));
  };
  const auto affordable = std::max<std::int64_t>(max_read_bytes() / chunk_bytes(), 1);
  const std::int64_t taken = touched(count) <= static_cast<double>(affordable) ? count : affordable;
  const double seconds = median_time([&] {
    std::vector<Shape> coordinates(shape_.size());
    for (std::int64_t point = 0; point < taken; ++point) {
      const Shape index = random_index();
      for (std::size_t axis = 0; axis < index.size(); ++axis)
        coordinates[axis].push_back(index[axis]);
    }
    Selection selection;
    for (const Shape& list : coordinates) selection.indices.emplace_back(Indices::of(list));
    const Region region = array_.select(selection);
    Values values(region);
    return time_of([&] { values.read(region); });
  });
  const auto bytes = static_cast<double>(count * array_.dtype().size());
  return {.seconds = seconds * touched(count) / touched(taken),
          .is_estimate = taken < count,
          .bytes = bytes,
          .amplification = touched(count) * static_cast<double>(chunk_bytes()) / bytes};
}

CodecMeasurement Measurements::measure_codecs(std::string_view codecs) {
  const std::vector<bool> all(shape_.size(), true);
  if (!sample_) {
    // Part of a chunk will do, if that is huge.
    Shape extent(shape_.size(), 1);
    grow_evenly(extent, extent_within(all, kSampleBytes), all,
                kSampleBytes / array_.dtype().size());
    sample_ = region_at(random_index(), extent);
  }
  const Region sample = sample_.value();
  Values values(sample);
  values.read(sample);
  Shape chunks = grid_.chunks;
  std::ranges::transform(chunks, sample.shape(), chunks.begin(), std::ranges::min);
  const Array encoded = create_array(memory_store(), {.shape = sample.shape(),
                                                      .dtype = sample.dtype(),
                                                      .chunks = chunks,
                                                      .compressors = parse_codecs(codecs),
                                                      .zarr_format = 2});
  const std::uint64_t overhead = encoded.nbytes_stored();
  const Region whole = encoded.select();
  const double writing = median_time(
      [&] { return time_of([&] { whole.write(values.view(), {.write_empty_chunks = true}); }); });
  const double reading = median_time([&] { return time_of([&] { values.read(whole); }); });
  const auto bytes = static_cast<double>(sample.size() * sample.dtype().size());
  return {.ratio = bytes / static_cast<double>(encoded.nbytes_stored() - overhead),
          .write_rate = bytes / writing,
          .read_rate = bytes / reading};
}

}  // namespace blazarr::cli
