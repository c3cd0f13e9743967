#include "chunk_advice.h"

#include <algorithm>
#include <optional>

#include "array_description.h"

namespace blazarr::cli {
namespace {

// A chunk below the least costs more to find than to decode, and one above the most leaves the
// caches and is one thread's work.
constexpr std::uint64_t kLeastForPoints = 16 << 10;
constexpr std::uint64_t kLeastBytes = 128 << 10;
constexpr std::uint64_t kMostBytes = 2 << 20;
constexpr std::uint64_t kShardBytes = 64 << 20;
constexpr std::int64_t kMostFiles = 1000;

}  // namespace

void grow(Shape& edges, const Shape& limits, const std::vector<bool>& chosen,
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

Layout layout_for(const Shape& shape, const std::vector<bool>& free, std::uint64_t item_size) {
  const auto elements = [&](std::uint64_t bytes) {
    return static_cast<std::int64_t>(bytes / item_size);
  };
  const std::vector<bool> all(shape.size(), true);
  const bool is_points = std::ranges::find(free, true) == free.end();
  Layout layout = {.chunks = Shape(shape.size(), 1), .shards = {}};
  grow(layout.chunks, shape, free, elements(kMostBytes));
  grow(layout.chunks, shape, all, elements(is_points ? kLeastForPoints : kLeastBytes));

  Shape counts;
  for (const std::int64_t length : shape)
    counts.push_back((length - 1) / layout.chunks[counts.size()] + 1);
  if (product(counts) <= kMostFiles) return layout;
  layout.shards.assign(shape.size(), 1);
  const std::int64_t chunks_per_shard = elements(kShardBytes) / product(layout.chunks);
  grow(layout.shards, counts, free, chunks_per_shard);
  grow(layout.shards, counts, all, chunks_per_shard);
  std::ranges::transform(layout.shards, layout.chunks, layout.shards.begin(), std::multiplies());
  return layout;
}

}  // namespace blazarr::cli
