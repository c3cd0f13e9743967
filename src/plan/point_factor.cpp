// Points are grouped by chunk with a stable counting sort, on all cores.
#include <algorithm>
#include <unordered_map>

#include "base/arithmetic.h"
#include "plan/factor.h"
#include "plan/point_locator.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

// Points located at once, so that their numbers stay in the first-level cache between axes.
constexpr std::int64_t kBlock = 512;
constexpr std::int64_t kLeastPointsPerThread = 8192;

// Every point's bucket and offset. A bucket is a chunk's number, unless the grid is much larger
// than the set: then only the touched chunks get one.
struct LocatedPoints {
  explicit LocatedPoints(const PointLocator& locator)
      : count(locator.point_count()),
        buckets(count),
        offsets(count),
        bucket_count(locator.chunk_count()) {
    const ParallelOptions options = {.max_grain = 64, .min_grain = kLeastPointsPerThread / kBlock};
    parallel_for(ceil_divide(count, kBlock), options, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t first = begin * kBlock; first < end * kBlock; first += kBlock) {
        const auto size = static_cast<std::size_t>(std::min(kBlock, count - first));
        locator.locate(first, {&buckets[first], size}, {&offsets[first], size});
      }
    });
    if (bucket_count / 16 > count) number_touched_chunks();
  }

  void number_touched_chunks() {
    std::unordered_map<std::int64_t, std::int64_t> bucket_of;
    for (std::int64_t& bucket : buckets.span()) {
      const auto [entry, added] = bucket_of.try_emplace(bucket, std::ssize(chunks));
      if (added) chunks.push_back(bucket);
      bucket = entry->second;
    }
    bucket_count = std::ssize(chunks);
  }

  std::int64_t chunk_of(std::int64_t bucket) const {
    return chunks.empty() ? bucket : chunks[bucket];
  }

  std::int64_t count;
  Buffer<std::int64_t> buckets;
  Buffer<std::int64_t> offsets;
  std::int64_t bucket_count;
  std::vector<std::int64_t> chunks;
};

class PointFactor final : public Factor {
 public:
  PointFactor(const Layout& layout, const PointSet& points, DimsView result_shape,
              DimsView user_strides)
      : layout_(layout), locator_(layout, points, result_shape) {
    for (const Coordinates& along : points.coordinates) axes_.push_back(along.axis);
    sort_by_chunk(
        LocatedPoints(locator_),
        FlatSequence::of_offsets(along_set(points, result_shape), along_set(points, user_strides)));
  }

  std::int64_t object_count() const override { return std::ssize(first_cells_) - 1; }

  std::int64_t first_cell(std::int64_t object) const override { return first_cells_[object]; }

  void locate(std::int64_t cell, Dims& position) const override {
    locator_.position_of(cells_[cell].chunk, position);
  }

  void add_to_piece(std::int64_t cell, Placement& placement) const override {
    const Cell& points = cells_[cell];
    std::int64_t least_stride = axes_.empty() ? 0 : INT64_MAX;
    for (const std::size_t axis : axes_)
      least_stride = std::min(least_stride, placement.strides[axis]);
    const bool usual = std::ranges::equal(placement.strides, layout_.strides);
    placement.piece.axes.push_back(
        {.count = points.count,
         .chunk_stride = least_stride,
         .user_stride = 0,
         .chunk_offsets = usual ? &chunk_offsets_[points.first] : restride(points, placement),
         .user_offsets = &user_offsets_[points.first]});
  }

  Coverage coverage(std::int64_t cell, const Placement& placement) const override {
    std::int64_t whole = 1;
    std::int64_t within_shape = 1;
    for (const std::size_t axis : axes_) {
      const std::int64_t start = layout_.chunks[axis].start(placement.position[axis]);
      whole *= placement.shape[axis];
      within_shape *= std::min(placement.shape[axis], layout_.shape[axis] - start);
    }
    if (cells_[cell].count < within_shape || distinct(cells_[cell]) < within_shape) {
      return Coverage::kPart;
    }
    return within_shape == whole ? Coverage::kWhole : Coverage::kWithinShape;
  }

 private:
  struct Cell {
    std::int64_t object;
    std::int64_t chunk;
    std::int64_t first;
    std::int64_t count;
  };

  void sort_by_chunk(const LocatedPoints& points, const FlatSequence& user_offsets) {
    // Each stretch of the points has a row of counts, which then become its places to write.
    const std::int64_t width = points.bucket_count;
    const std::int64_t stretches = std::clamp<std::int64_t>(
        points.count / std::max(kLeastPointsPerThread, 4 * width), 1, 2 * setting::threads());
    const std::int64_t length = ceil_divide(points.count, stretches);
    std::vector<std::vector<std::int64_t>> rows(stretches);
    const auto for_each_stretch = [&](const auto& work) {
      parallel_for(stretches, {}, [&](std::int64_t stretch, std::int64_t) {
        rows[stretch].resize(width);
        std::int64_t* const row = rows[stretch].data();
        const std::int64_t* const buckets = points.buckets.data();
        const std::int64_t end = std::min(points.count, (stretch + 1) * length);
        const auto own = work;
        for (std::int64_t i = stretch * length; i < end; ++i) own(i, row[buckets[i]]);
      });
    };
    for_each_stretch([](std::int64_t, std::int64_t& count) { ++count; });
    list_cells(points, rows);
    chunk_offsets_ = Buffer<std::int64_t>(points.count);
    user_offsets_ = Buffer<std::int64_t>(points.count);
    for_each_stretch([in_chunk = chunk_offsets_.data(), in_user = user_offsets_.data(),
                      offsets = points.offsets.data(),
                      users = user_offsets.view()](std::int64_t i, std::int64_t& next) {
      const std::int64_t place = next++;
      in_chunk[place] = offsets[i];
      in_user[place] = users[i];
    });
  }

  void list_cells(const LocatedPoints& points, std::vector<std::vector<std::int64_t>>& rows) {
    std::int64_t next = 0;
    for (std::int64_t bucket = 0; bucket < points.bucket_count; ++bucket) {
      const std::int64_t first = next;
      for (auto& row : rows) next += std::exchange(row[bucket], next);
      if (next == first) continue;
      const std::int64_t chunk = points.chunk_of(bucket);
      cells_.push_back({object_of(chunk), chunk, first, next - first});
    }
    std::ranges::sort(cells_, {}, [](const Cell& c) { return std::pair(c.object, c.chunk); });
    for (std::int64_t i = 0; i < std::ssize(cells_); ++i) {
      if (i == 0 || cells_[i].object != cells_[i - 1].object) first_cells_.push_back(i);
    }
    first_cells_.push_back(std::ssize(cells_));
  }

  std::int64_t object_of(std::int64_t chunk) const {
    Dims position(layout_.shape.size());
    locator_.position_of(chunk, position);
    std::int64_t object = 0;
    for (const std::size_t axis : axes_) {
      const AxisGrid& objects = layout_.objects[axis];
      object = object * objects.count(layout_.shape[axis]) +
               objects.chunk_of(layout_.chunks[axis].start(position[axis]));
    }
    return object;
  }

  // Offsets were computed for the largest chunk, and a smaller one has other strides.
  const std::int64_t* restride(const Cell& cell, Placement& placement) const {
    std::vector<std::int64_t>& offsets = placement.lists.emplace_back(cell.count);
    for (const std::size_t axis : axes_) {
      const std::int64_t edge = layout_.chunks[axis].max_edge();
      for (std::int64_t i = 0; i < cell.count; ++i) {
        const std::int64_t index = chunk_offsets_[cell.first + i] / layout_.strides[axis] % edge;
        offsets[i] += index * placement.strides[axis];
      }
    }
    return offsets.data();
  }

  std::int64_t distinct(const Cell& cell) const {
    const auto offsets = chunk_offsets_.span().subspan(cell.first, cell.count);
    if (std::ranges::adjacent_find(offsets, std::greater_equal()) == offsets.end())
      return cell.count;
    std::vector<std::int64_t> sorted(offsets.begin(), offsets.end());
    std::ranges::sort(sorted);
    return std::unique(sorted.begin(), sorted.end()) - sorted.begin();
  }

  const Layout& layout_;
  PointLocator locator_;
  std::vector<std::size_t> axes_;
  std::vector<Cell> cells_;
  std::vector<std::int64_t> first_cells_;
  Buffer<std::int64_t> chunk_offsets_;
  Buffer<std::int64_t> user_offsets_;
};

}  // namespace

std::unique_ptr<Factor> make_point_factor(const Layout& layout, const PointSet& points,
                                          DimsView result_shape, DimsView user_strides) {
  return std::make_unique<PointFactor>(layout, points, result_shape, user_strides);
}

}  // namespace blazarr
