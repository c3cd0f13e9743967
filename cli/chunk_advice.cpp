#include "chunk_advice.h"

#include <algorithm>
#include <optional>

#include "array_description.h"

namespace blazarr::cli {
namespace {

// A chunk below the minimum costs more to find than to decode. A chunk above the maximum does not
// fit the CPU's caches, and only one thread can work on it.
constexpr std::uint64_t kMinChunkBytesForPoints = 16 << 10;
constexpr std::uint64_t kMinChunkBytes = 128 << 10;
constexpr std::uint64_t kMaxChunkBytes = 2 << 20;
constexpr std::uint64_t kShardBytes = 64 << 20;
constexpr std::int64_t kMaxFiles = 1000;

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

ChunkAdvice advise_chunks(const Shape& shape, const std::vector<bool>& free,
                          std::uint64_t item_size) {
  const auto elements = [&](std::uint64_t bytes) {
    return static_cast<std::int64_t>(bytes / item_size);
  };
  const std::vector<bool> all(shape.size(), true);
  const bool is_points = std::ranges::find(free, true) == free.end();
  ChunkAdvice advice = {.chunks = Shape(shape.size(), 1), .shards = {}};
  grow_evenly(advice.chunks, shape, free, elements(kMaxChunkBytes));
  grow_evenly(advice.chunks, shape, all,
              elements(is_points ? kMinChunkBytesForPoints : kMinChunkBytes));

  const Shape counts = count_cells(shape, advice.chunks);
  if (product(counts) <= kMaxFiles) return advice;
  advice.shards.assign(shape.size(), 1);
  const std::int64_t chunks_per_shard = elements(kShardBytes) / product(advice.chunks);
  grow_evenly(advice.shards, counts, free, chunks_per_shard);
  grow_evenly(advice.shards, counts, all, chunks_per_shard);
  std::ranges::transform(advice.shards, advice.chunks, advice.shards.begin(), std::multiplies());
  return advice;
}

}  // namespace blazarr::cli
