#include <array>
#include <cmath>

#include "engine/points/chunk_table.h"
#include "engine/points/interpolate.h"
#include "kernel/piece.h"
#include "runtime/parallel.h"

namespace blazarr {
namespace {

// A point is blended this many points after its corners were prefetched.
constexpr std::int64_t kLead = 8;

// A point whose corners have been found.
struct Pending {
  struct Part {
    // Null in an absent chunk.
    const std::byte* first;
    double weight;
  };

  // Empty if the result is NaN.
  std::vector<Part> parts;
  std::vector<Stencil::Corner> corners;
};

class CachedInterpolation {
 public:
  explicit CachedInterpolation(const InterpolationTask& task)
      : task_(task), layout_(task.array().layout()), table_(task.array()) {
    Dims counts;
    for (const AxisGrid& grid : layout_.chunks)
      counts.push_back(grid.count(layout_.shape[counts.size()]));
    grid_strides_ = dense_strides(counts, 1);
  }

  bool run() {
    parallel_for(task_.point_count(), {.max_grain = 8192, .min_grain = 256},
                 [&](std::int64_t begin, std::int64_t end) { run_range(begin, end); });
    return table_.finish(task_.missing());
  }

 private:
  void run_range(std::int64_t begin, std::int64_t end) {
    const trace::Span span(trace::Stage::kInterpolate);
    std::array<Pending, kLead> ring;
    Stencil stencil;
    for (std::int64_t point = begin; point < end + kLead && !table_.has_missed(); ++point) {
      Pending& pending = ring[point % kLead];
      if (point - kLead >= begin) task_.set_result(point - kLead, blend(pending));
      if (point < end) find(point, stencil, pending);
    }
  }

  void find(std::int64_t point, Stencil& stencil, Pending& pending) {
    pending.parts.clear();
    std::array<double, kMaxRank> coordinates;
    if (!task_.get_point(point, coordinates.data())) return;
    stencil.set(layout_, coordinates.data());
    stencil.list_corners(layout_.strides, pending.corners);
    std::int64_t first_number = 0;
    std::int64_t first_offset = 0;
    for (std::size_t axis = 0; axis < grid_strides_.size(); ++axis) {
      first_number += stencil.chunk()[axis] * grid_strides_[axis];
      first_offset += stencil.within()[axis] * layout_.strides[axis];
    }
    for (std::int64_t part = 0; part < stencil.part_count(); ++part) {
      std::int64_t number = first_number;
      std::int64_t offset = first_offset;
      stencil.for_each_step(part, [&](std::size_t axis) {
        number += grid_strides_[axis];
        offset -= stencil.within()[axis] * layout_.strides[axis];
      });
      const std::byte* const chunk = table_.find(number);
      if (chunk == nullptr) return;
      const std::byte* const first = chunk == table_.absent() ? nullptr : chunk + offset;
      pending.parts.push_back({.first = first, .weight = stencil.weight(part)});
      if (first == nullptr) continue;
      for (const Stencil::Corner& corner : pending.corners)
        __builtin_prefetch(first + corner.offset);
    }
  }

  double blend(const Pending& pending) const {
    double sum = pending.parts.empty() ? NAN : 0;
    for (const Pending::Part& part : pending.parts) {
      sum += part.weight * task_.blend(part.first, 0, pending.corners, nullptr);
    }
    return sum;
  }

  const InterpolationTask& task_;
  const Layout& layout_;
  ChunkTable table_;
  Dims grid_strides_;
};

}  // namespace

bool interpolate_cached(const InterpolationTask& task) {
  return !task.needs_placement() && ChunkTable::suits(task.array(), task.point_count()) &&
         CachedInterpolation(task).run();
}

}  // namespace blazarr
