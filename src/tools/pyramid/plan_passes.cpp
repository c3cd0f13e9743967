#include "tools/pyramid/plan_passes.h"

#include <numeric>

#include "base/arithmetic.h"
#include "format/ome.h"
#include "tools/copy/block_shape.h"
#include "tools/copy/rechunk_steps.h"
#include "tools/pyramid/geometry.h"

namespace blazarr {
namespace {

class PassPlanner {
 public:
  PassPlanner(PassRequest request, CopyPlan& plan)
      : request_(std::move(request)),
        plan_(plan),
        levels_(request_.levels),
        downsampler_(levels_.front().array->dtype(), request_.method) {}

  void run() {
    SourceChunks& source = request_.source;
    source.read_shard_indexes();
    if (!source.is_dense() && fill_of(*source.array)) sparse_source_ = source;
    stage_large_shards();

    std::shared_ptr<const StoredArray> from = source.array;
    if (first_block(*from, 0).repeats > kMaxRepeats) {
      from = levels_.front().array = request_.levels.front().array;
      plan_.add_steps(plan_rechunk_steps({source, from, {}, plan_.memory(), request_.scratch}));
    }
    Phase phase = {.writes = staged_paths()};
    for (std::size_t first = 0; first + 1 < levels_.size() || from != levels_[first].array;) {
      const std::vector<PassLevel> reached = levels_from(*from, first);
      const auto pass = std::make_shared<PyramidPass>(from, reached, downsampler_, sparse_source_);
      phase.add(*pass);
      plan_.add_phase(std::exchange(phase, {}), pass->description());
      first += reached.size() - 1;
      from = levels_[first].array;
    }
    move_staged_chunks();
  }

 private:
  // A block and the one that it shrinks into take half of the memory.
  std::int64_t max_elements() const {
    return static_cast<std::int64_t>(plan_.memory() / 4 / levels_.front().array->dtype().size());
  }

  // Whole objects, with an even length where an axis is halved: no box then spans two blocks.
  Shape unit_of(std::size_t level) const {
    Shape unit = max_edges(levels_[level].array->layout().objects);
    for (std::size_t axis = 0; axis < unit.size(); ++axis) {
      if (request_.axes[axis].type == kSpaceAxis)
        unit[axis] = std::lcm<std::int64_t>(unit[axis], 2);
    }
    return unit;
  }

  void stage_large_shards() {
    const StoredArray& finest = *request_.levels.front().array;
    PassLevel smallest = levels_.front();
    smallest.block = unit_of(0);
    if (!finest.is_sharded() || smallest.block_bytes() <= plan_.memory() / 4) return;
    for (std::size_t i = 0; i < levels_.size(); ++i) {
      const StoredArray& level = *request_.levels[i].array;
      const Shape chunks = max_edges(level.layout().chunks);
      levels_[i].array = scratch_array(
          {request_.scratch.store, request_.scratch.path + "level" + std::to_string(i)}, level,
          grow_edges(chunks, request_.axes, level.layout().shape, max_elements() / 4), chunks,
          chunk_codecs(level.metadata()));
    }
  }

  std::vector<std::string> staged_paths() const {
    std::vector<std::string> paths;
    for (std::size_t i = 0; i < levels_.size(); ++i) {
      if (levels_[i].array != request_.levels[i].array) paths.push_back(levels_[i].array->path());
    }
    return paths;
  }

  void move_staged_chunks() {
    Phase phase = {.reads = staged_paths()};
    for (std::size_t i = 0; i < levels_.size(); ++i) {
      const std::shared_ptr<const StoredArray>& target = request_.levels[i].array;
      if (levels_[i].array == target) continue;
      plan_.add_step({Step::Payload::kChunks, levels_[i].array, target,
                      Dims(request_.axes.size(), 1), std::nullopt, plan_.memory()},
                     phase);
    }
    plan_.add_phase(std::move(phase), "");
  }

  BlockShape first_block(const StoredArray& from, std::size_t level) const {
    return choose_block({from.layout().shape, read_unit(from, level), read_unit_of(from),
                         static_cast<std::uint64_t>(max_elements())});
  }

  // A level that is only read may be cut at any even length.
  Shape read_unit(const StoredArray& from, std::size_t level) const {
    return unit_of(&from == levels_[level].array.get() ? level + 1 : level);
  }

  // The levels of the pass that starts at `first`, with their blocks.
  std::vector<PassLevel> levels_from(const StoredArray& from, std::size_t first) const {
    std::vector<PassLevel> reached = {levels_[first]};
    Shape& first_edges = reached.front().block = read_unit(from, first);
    std::ranges::transform(first_edges, first_block(from, first).units, first_edges.begin(),
                           std::multiplies());
    std::uint64_t held = reached.front().block_bytes();
    // The elements of the first level that a task covers.
    PassLevel covered = reached.front();
    for (std::size_t next = first + 1; next < levels_.size(); ++next) {
      PassLevel level = levels_[next];
      const Shape& shape = level.array->layout().shape;
      level.block = unit_of(next);
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const std::int64_t shrunk = reached.back().block[axis] / level.factors[axis];
        std::int64_t& edge = level.block[axis] = std::lcm(level.block[axis], shrunk);
        // One block for the whole axis has no need of a common multiple.
        if (edge >= shape[axis]) edge = shape[axis] + shape[axis] % 2;
        covered.block[axis] = static_cast<std::int64_t>(std::min<std::uint64_t>(
            saturating_multiply(edge, level.span[axis] / covered.span[axis]), INT64_MAX));
      }
      held = saturating_add(held, level.block_bytes());
      if (next > first + 1 && (held > plan_.memory() / 2 || covered.block_bytes() > plan_.memory()))
        break;
      reached.push_back(std::move(level));
    }
    return reached;
  }

  PassRequest request_;
  CopyPlan& plan_;
  // What the passes write: the request's levels, or scratch arrays in their place.
  std::vector<PassLevel> levels_;
  Downsampler downsampler_;
  std::optional<SourceChunks> sparse_source_;
};

}  // namespace

void plan_passes(PassRequest request, CopyPlan& plan) {
  PassPlanner(std::move(request), plan).run();
}

}  // namespace blazarr
