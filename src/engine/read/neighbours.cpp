#include "engine/read/neighbours.h"

#include <algorithm>

namespace blazarr {

std::vector<Neighbours> group_neighbours(const StoredArray& array, const Plan& plan,
                                         std::span<const std::int64_t> objects,
                                         const MergeLimits& limits) {
  struct Placed {
    std::int64_t object;
    std::string key;
    RangeInFile place;
  };
  std::vector<Placed> placed;
  std::vector<Neighbours> groups;
  for (const std::int64_t object : objects) {
    std::string key = array.key(plan.object(object).position());
    if (const std::optional<RangeInFile> place = array.store().place_of(key)) {
      placed.push_back({object, std::move(key), *place});
    } else {
      groups.push_back({{object}, {}});
    }
  }
  std::ranges::sort(placed, {}, [](const Placed& one) {
    return std::pair(one.place.file, one.place.range.offset);
  });
  std::optional<RangeInFile> start;
  for (Placed& next : placed) {
    const ByteRange range = next.place.range;
    if (!start || start->file != next.place.file ||
        range.offset > start->range.offset + groups.back().bytes + limits.gap ||
        range.end() - start->range.offset > limits.bytes) {
      start = next.place;
      groups.emplace_back();
    }
    Neighbours& group = groups.back();
    group.objects.push_back(next.object);
    group.keys.push_back(std::move(next.key));
    group.bytes = std::max(group.bytes, range.end() - start->range.offset);
  }
  return groups;
}

}  // namespace blazarr
