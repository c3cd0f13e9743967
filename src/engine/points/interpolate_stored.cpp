#include <algorithm>
#include <cmath>

#include "engine/points/interpolate.h"
#include "engine/read/read.h"
#include "runtime/buffer.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

constexpr ParallelOptions kOverPoints = {.max_grain = 8192, .min_grain = 1024};

// Interpolates as many points as fit in the memory budget. Each part of a point (see `Stencil`) is
// planned as one element, its first corner. The part's number takes the place of that element's
// offset in the user's memory.
class PointBatch final : public ChunkSink {
 public:
  PointBatch(const InterpolationTask& task, std::int64_t first)
      : task_(task), layout_(task.array().layout()), rank_(layout_.shape.size()), first_(first) {
    // A part takes its corner, its point and its share here, and at most three words in the plan.
    const std::uint64_t budget = setting::memory() / 4 * 3 / sizeof(double);
    const std::uint64_t per_point = rank_ + 1;
    const std::uint64_t per_part = rank_ + 5;
    const auto most = static_cast<std::int64_t>(budget / (per_point + per_part)) + 1;
    count_parts(std::min(task.point_count() - first, most));
    while (count_ < std::ssize(first_parts_.span()) - 1 &&
           (count_ == 0 || count_ * per_point + first_parts_[count_] * per_part < budget)) {
      ++count_;
    }
  }

  std::int64_t count() const { return count_; }

  void run() {
    const std::int64_t parts = first_parts_[count_];
    points_ = Buffer<std::int64_t>(parts);
    shares_ = Buffer<double>(parts);
    read(task_.array(), plan(parts), *this, CacheUse::kRead);
    parallel_for(count_, kOverPoints, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t point = begin; point < end; ++point) {
        double sum = first_parts_[point] == first_parts_[point + 1] ? NAN : 0;
        for (std::int64_t i = first_parts_[point]; i < first_parts_[point + 1]; ++i)
          sum += shares_[i];
        task_.set_result(first_ + point, sum);
      }
    });
  }

  void take_decoded(const Placement& placement, const std::byte* chunk) const override {
    if (chunk == nullptr) check_may_be_absent(task_.missing());
    const trace::Span span(trace::Stage::kInterpolate);
    Stencil stencil;
    std::vector<Stencil::Corner> corners;
    placement.piece.for_each_run([&](std::int64_t offset, std::int64_t part) {
      const std::int64_t point = points_[part];
      stencil.set(layout_, coordinates_of(point));
      stencil.list_corners(placement.strides, corners);
      shares_[part] = stencil.weight(part - first_parts_[point]) *
                      task_.blend(chunk, offset, corners, &placement);
    });
  }

 private:
  double* coordinates_of(std::int64_t point) const { return &coordinates_[point * rank_]; }

  void count_parts(std::int64_t points) {
    coordinates_ = Buffer<double>(points * rank_);
    first_parts_ = Buffer<std::int64_t>(points + 1);
    parallel_for(points, kOverPoints, [&](std::int64_t begin, std::int64_t end) {
      const trace::Span span(trace::Stage::kPlan);
      Stencil stencil;
      for (std::int64_t point = begin; point < end; ++point) {
        const bool has_value = task_.get_point(first_ + point, coordinates_of(point));
        if (has_value) stencil.set(layout_, coordinates_of(point));
        first_parts_[point + 1] = has_value ? stencil.part_count() : 0;
      }
    });
    first_parts_[0] = 0;
    for (std::int64_t point = 0; point < points; ++point)
      first_parts_[point + 1] += first_parts_[point];
  }

  Plan plan(std::int64_t parts) const {
    const Buffer<std::int64_t> corners(parts * rank_);
    parallel_for(count_, kOverPoints, [&](std::int64_t begin, std::int64_t end) {
      const trace::Span span(trace::Stage::kPlan);
      for (std::int64_t point = begin; point < end; ++point) list_parts(point, corners.span());
    });
    PointSet set = {.coordinates = {}, .result_axes = {0}};
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      set.coordinates.push_back(
          {.axis = axis, .data = corners.data() + axis * parts, .strides = {1}});
    }
    return {layout_, {.shape = {parts}, .ranges = {}, .point_sets = {set}, .owned = {}}, Shape{1}};
  }

  // `corners` has a row for each axis.
  void list_parts(std::int64_t point, std::span<std::int64_t> corners) const {
    if (first_parts_[point] == first_parts_[point + 1]) return;
    const std::size_t row = corners.size() / rank_;
    Stencil stencil;
    stencil.set(layout_, coordinates_of(point));
    for (std::int64_t part = first_parts_[point]; part < first_parts_[point + 1]; ++part) {
      points_[part] = point;
      for (std::size_t axis = 0; axis < rank_; ++axis) {
        corners[axis * row + part] =
            layout_.chunks[axis].start(stencil.chunk()[axis]) + stencil.within()[axis];
      }
      stencil.for_each_step(part - first_parts_[point],
                            [&](std::size_t axis) { ++corners[axis * row + part]; });
    }
  }

  const InterpolationTask& task_;
  const Layout& layout_;
  std::size_t rank_;
  std::int64_t first_;
  std::int64_t count_ = 0;
  // These are indexed by point. The coordinates are copied, so they cannot change between passes.
  Buffer<double> coordinates_;
  Buffer<std::int64_t> first_parts_;
  // These are indexed by part.
  Buffer<std::int64_t> points_;
  Buffer<double> shares_;
};

}  // namespace

void interpolate_stored(const InterpolationTask& task) {
  for (std::int64_t first = 0; first < task.point_count();) {
    PointBatch batch(task, first);
    batch.run();
    first += batch.count();
  }
}

}  // namespace blazarr
