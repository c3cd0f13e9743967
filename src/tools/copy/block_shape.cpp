#include "tools/copy/block_shape.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "base/arithmetic.h"

namespace blazarr {
namespace {

// With fewer repeats than this, a larger block gains less than it costs.
constexpr double kFewRepeats = 1.05;

double repeats_along(std::int64_t length, std::int64_t block, std::int64_t other) {
  const std::int64_t period =
      checked_multiply(block / std::gcd(block, other), other).value_or(length);
  const std::int64_t cells = ceil_divide(length, other);
  const std::int64_t cuts = ceil_divide(length, block) - ceil_divide(length, period);
  return 1 + static_cast<double>(cuts) / static_cast<double>(cells);
}

BlockShape block_of(const BlockConstraints& constraints, const Dims& units) {
  BlockShape block = {.units = units, .edges = {}};
  for (std::size_t axis = 0; axis < units.size(); ++axis) {
    const std::int64_t length = constraints.shape[axis];
    const auto edge =
        std::min<std::uint64_t>(saturating_multiply(units[axis], constraints.unit[axis]), length);
    block.edges.push_back(static_cast<std::int64_t>(edge));
    block.repeats *= repeats_along(length, block.edges.back(), constraints.other[axis]);
  }
  return block;
}

// Grows the block along one axis, in the way that saves the most repeats for the added size.
std::optional<BlockShape> grown(const BlockConstraints& constraints, const BlockShape& block) {
  const std::int64_t size = product(block.edges);
  std::optional<BlockShape> best;
  double best_gain = 0;
  for (std::size_t axis = block.units.size(); axis-- > 0;) {
    const std::int64_t unit = constraints.unit[axis];
    const std::int64_t now = block.units[axis];
    const std::int64_t whole = ceil_divide(constraints.shape[axis], unit);
    const std::int64_t aligned = constraints.other[axis] / std::gcd(unit, constraints.other[axis]);
    const auto max_edge =
        static_cast<std::int64_t>(constraints.max_elements / (size / block.edges[axis]));
    const std::int64_t most = max_edge >= constraints.shape[axis] ? whole : max_edge / unit;
    for (const std::int64_t wanted : {aligned, now + std::min(now, whole - now), whole}) {
      Dims units = block.units;
      units[axis] = std::min({wanted, whole, most});
      if (units[axis] <= now) continue;
      BlockShape larger = block_of(constraints, units);
      const double growth = static_cast<double>(product(larger.edges)) / static_cast<double>(size);
      const double gain = std::log(block.repeats / larger.repeats) / std::log(growth);
      // Rounding must not decide, or machines that share a copy could disagree.
      if (gain > best_gain + 1e-6) {
        best_gain = gain;
        best = std::move(larger);
      }
    }
  }
  return best;
}

// The largest divisor of `whole` that is at most `most`, or near enough.
std::int64_t divisor_within(std::int64_t whole, std::int64_t most) {
  constexpr std::int64_t kMaxTries = 1 << 16;
  const std::int64_t fewest = ceil_divide(whole, most);
  for (std::int64_t parts = fewest; parts <= whole && parts - fewest < kMaxTries; ++parts) {
    if (whole % parts == 0) return whole / parts;
  }
  return 1;
}

}  // namespace

BlockShape choose_block(const BlockConstraints& constraints) {
  BlockShape block = block_of(constraints, Dims(constraints.shape.size(), 1));
  while (block.repeats > kFewRepeats) {
    std::optional<BlockShape> larger = grown(constraints, block);
    if (!larger) break;
    block = *std::move(larger);
  }
  return block;
}

IntermediateLayout choose_intermediate_layout(const Shape& shape, const Shape& written,
                                              const Shape& read, std::uint64_t item_size,
                                              std::uint64_t max_chunk_bytes) {
  IntermediateLayout intermediate = {.chunks = written, .shards = written};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (read[axis] >= written[axis]) continue;
    const auto is_close = [&](std::int64_t edge) { return edge > read[axis] / 4; };
    std::int64_t edge = std::gcd(written[axis], read[axis]);
    if (!is_close(edge)) edge = divisor_within(written[axis], read[axis]);
    if (!is_close(edge) || written[axis] == shape[axis]) edge = read[axis];
    intermediate.chunks[axis] = edge;
    intermediate.shards[axis] =
        edge *
        (written[axis] == shape[axis] ? ceil_divide(shape[axis], edge) : written[axis] / edge);
  }
  for (std::int64_t& edge : intermediate.chunks) {
    const std::uint64_t bytes = product(intermediate.chunks) * item_size;
    if (bytes <= max_chunk_bytes) break;
    const std::uint64_t layer = bytes / edge;
    const std::int64_t part =
        divisor_within(edge, std::max<std::int64_t>(max_chunk_bytes / layer, 1));
    // A prime length would fall apart into single elements.
    if (part * layer >= max_chunk_bytes / 64) edge = part;
  }
  return intermediate;
}

}  // namespace blazarr
