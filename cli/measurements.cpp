#include "measurements.h"

#include <algorithm>
#include <cmath>

#include "arguments.h"
#include "blazarr/verify.h"
#include "chunk_advice.h"
#include "progress_bar.h"
#include "values.h"

namespace blazarr::cli {
namespace {

constexpr std::uint64_t kSampleBytes = 8 << 20;
constexpr std::int64_t kMostChunks = 4096;
constexpr std::size_t kMostRemembered = 4096;

// The median of a few rounds, or of one if that is slow. Each round gives its seconds.
double median_time(const std::function<double()>& round) {
  constexpr std::size_t kMostRounds = 7;
  constexpr double kEnoughSeconds = 0.3;
  std::vector<double> times;
  const Clock::time_point start = Clock::now();
  do {
    Interruptible::poll_if_due();
    times.push_back(round());
  } while (times.size() < kMostRounds && seconds_since(start) < kEnoughSeconds);
  std::ranges::sort(times);
  return times[(times.size() - 1) / 2];
}

double time_of(const std::function<void()>& work) {
  const Clock::time_point start = Clock::now();
  work();
  return seconds_since(start);
}

std::uint64_t most_read_bytes() { return settings().memory.value_or(0) / 2; }

}  // namespace

Trials::Trials(Array array)
    : array_(std::move(array)), shape_(array_.shape()), grid_(grid_of(array_)) {
  std::uint64_t seen = 0;
  list_stored(array_, [&](std::span<const std::int64_t> position) {
    const std::size_t place = ++seen <= kMostRemembered ? stored_.size() : random_() % seen;
    if (place == stored_.size() && place < kMostRemembered) stored_.emplace_back();
    if (place < stored_.size()) stored_[place].assign(position.begin(), position.end());
  });
}

std::uint64_t Trials::chunk_bytes() const {
  return std::max<std::uint64_t>(product(grid_.chunks) * array_.dtype().size(), 1);
}

Shape Trials::random_index() {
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

Shape Trials::extent_within(const std::vector<bool>& free, std::uint64_t bytes) const {
  Shape limits;
  for (const std::int64_t length : shape_)
    limits.push_back((length - 1) / grid_.chunks[limits.size()] + 1);
  Shape extent(shape_.size(), 1);
  grow(extent, limits, free, std::min<std::int64_t>(bytes / chunk_bytes(), kMostChunks));
  for (std::size_t axis = 0; axis < extent.size(); ++axis) {
    extent[axis] = free[axis] ? std::min(extent[axis] * grid_.chunks[axis], shape_[axis]) : 1;
  }
  return extent;
}

Region Trials::region_at(const Shape& index, const Shape& extent) const {
  std::vector<Index> slices;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    std::int64_t start = std::min(index[axis], shape_[axis] - extent[axis]);
    if (extent[axis] > 1) start -= start % grid_.chunks[axis];
    slices.emplace_back(Slice{start, start + extent[axis]});
  }
  return array_.select(Selection(std::move(slices)));
}

ReadTrial Trials::time_slice(const std::vector<bool>& free) {
  const Shape extent = extent_within(free, most_read_bytes());
  Values values(region_at(random_index(), extent));
  ReadTrial trial = {.bytes = static_cast<double>(array_.dtype().size())};
  trial.seconds = median_time([&] {
    const Region region = region_at(random_index(), extent);
    return time_of([&] { values.read(region); });
  });
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    const std::int64_t length = free[axis] ? shape_[axis] : 1;
    const std::int64_t edge = grid_.chunks[axis];
    const std::int64_t touched = ((length - 1) / edge + 1) * edge;
    trial.is_estimate |= extent[axis] < length;
    trial.seconds *= static_cast<double>(length) / static_cast<double>(extent[axis]);
    trial.bytes *= static_cast<double>(length);
    trial.waste *= static_cast<double>(touched) / static_cast<double>(length);
  }
  return trial;
}

ReadTrial Trials::time_points(std::int64_t count) {
  double chunks = 1;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    const std::int64_t along = (shape_[axis] - 1) / grid_.chunks[axis] + 1;
    chunks *= static_cast<double>(along);
  }
  // How many chunks that many points fall in, on average.
  const auto touched = [&](std::int64_t points) {
    return chunks * -std::expm1(static_cast<double>(points) * std::log1p(-1 / chunks));
  };
  const auto affordable = std::max<std::int64_t>(most_read_bytes() / chunk_bytes(), 1);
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
          .waste = touched(count) * static_cast<double>(chunk_bytes()) / bytes};
}

CodecTrial Trials::try_codecs(std::string_view codecs) {
  const std::vector<bool> all(shape_.size(), true);
  if (!sample_) {
    // Part of a chunk will do, if that is huge.
    Shape extent(shape_.size(), 1);
    grow(extent, extent_within(all, kSampleBytes), all, kSampleBytes / array_.dtype().size());
    sample_ = region_at(random_index(), extent);
  }
  const Region sample = sample_.value();
  Values values(sample);
  values.read(sample);
  Shape chunks = grid_.chunks;
  std::ranges::transform(chunks, sample.shape(), chunks.begin(), std::ranges::min);
  const Array trial = create_array(memory_store(), {.shape = sample.shape(),
                                                    .dtype = sample.dtype(),
                                                    .chunks = chunks,
                                                    .compressors = parse_codecs(codecs),
                                                    .zarr_format = 2});
  const std::uint64_t overhead = trial.nbytes_stored();
  const Region whole = trial.select();
  const double writing = median_time(
      [&] { return time_of([&] { whole.write(values.view(), {.write_empty_chunks = true}); }); });
  const double reading = median_time([&] { return time_of([&] { values.read(whole); }); });
  const auto bytes = static_cast<double>(sample.size() * sample.dtype().size());
  return {.ratio = bytes / static_cast<double>(trial.nbytes_stored() - overhead),
          .write_rate = bytes / writing,
          .read_rate = bytes / reading};
}

}  // namespace blazarr::cli
