#include "engine/write/shrink.h"

#include "engine/cache/invalidation.h"
#include "engine/read/shard_index_cache.h"
#include "engine/write/commit.h"
#include "engine/write/write.h"
#include "runtime/parallel.h"

namespace blazarr {
namespace {

// Writes the fill value over an object, from index `from` of one axis on.
void clear_from(const StoredArray& array, DimsView object, std::size_t cut_axis,
                std::int64_t from) {
  const Layout& layout = array.layout();
  ResolvedSelection part;
  for (std::size_t axis = 0; axis < object.size(); ++axis) {
    const AxisGrid& grid = layout.objects[axis];
    const std::int64_t start = axis == cut_axis ? from : grid.start(object[axis]);
    const std::int64_t count = grid.start(object[axis] + 1) - start;
    part.ranges.push_back({.axis = axis, .start = start, .count = count});
  }
  write_unchecked(array, Plan(layout, part, {}),
                  {.data = array.fill().element().data(), .is_one_element = true}, {});
}

// Says which objects a smaller shape excludes, and which its edge crosses.
class Shrink {
 public:
  Shrink(const Layout& layout, const Shape& shape) : layout_(layout), shape_(shape) {}

  bool excludes(DimsView object) const {
    for (std::size_t axis = 0; axis < object.size(); ++axis) {
      if (object[axis] >= layout_.objects[axis].count(shape_[axis])) return true;
    }
    return false;
  }

  bool crosses(DimsView object, std::size_t axis) const {
    return shape_[axis] < layout_.shape[axis] &&
           shape_[axis] < layout_.objects[axis].start(object[axis] + 1);
  }

  bool affects(DimsView object) const {
    bool affected = excludes(object);
    for (std::size_t axis = 0; !affected && axis < object.size(); ++axis) {
      affected = crosses(object, axis);
    }
    return affected;
  }

 private:
  const Layout& layout_;
  const Shape& shape_;
};

}  // namespace

void erase_outside(const StoredArray& array, const Shape& shape) {
  const Shrink shrink(array.layout(), shape);
  const std::size_t rank = shape.size();
  if (rank == 0) return;
  std::vector<std::int64_t> positions;
  for_each_stored_object(array, [&](DimsView object) {
    if (shrink.affects(object)) positions.insert(positions.end(), object.begin(), object.end());
  });
  const auto count = static_cast<std::int64_t>(positions.size() / rank);
  const auto erase = [&](std::int64_t i) {
    checkpoint();
    const DimsView object(&positions[i * rank], rank);
    if (shrink.excludes(object)) {
      const std::string key = array.key(object);
      const ObjectInvalidation invalidation(array, key);
      array.store().erase(key, Transaction::Contents::kNewChunks);
      if (array.is_sharded()) forget_shard(array, key);
      return;
    }
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (shrink.crosses(object, axis)) clear_from(array, object, axis, shape[axis]);
    }
  };
  array.io().for_each(count, erase, commit_loop(array));
}

}  // namespace blazarr
