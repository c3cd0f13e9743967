#include "engine/points/chunk_table.h"

#include <algorithm>
#include <unordered_map>

#include "engine/cache/invalidation.h"
#include "os/fork.h"

namespace blazarr {
namespace {

std::int64_t chunk_count(const Layout& layout) {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
    count *= layout.chunks[axis].count(layout.shape[axis]);
  }
  return count;
}

}  // namespace

bool ChunkTable::suits(const StoredArray& array, std::int64_t point_count) {
  // Clearing a place in the table costs far less than sorting a point.
  constexpr std::int64_t kChunksPerPoint = 16;
  const Layout& layout = array.layout();
  return array.cache() != nullptr && is_regular(layout.objects) &&
         chunk_count(layout) / kChunksPerPoint <= point_count;
}

ChunkTable::ChunkTable(const StoredArray& array)
    : array_(array),
      absent_(array.fill().element().data()),
      session_(*array.cache(), array.identity(), Admission::kOrdinary),
      chunks_(chunk_count(array.layout())) {}

bool ChunkTable::finish(Missing missing) {
  const auto is_absent = [](const Cache::State::Pin& pin) { return pin.data() == nullptr; };
  const auto has_absent = [&](const auto& pins) { return std::ranges::any_of(pins, is_absent); };
  if (has_missed() || (missing == Missing::kRaise && std::ranges::any_of(pins_, has_absent)))
    return false;
  if (array_.is_sharded() && mixes_versions()) return false;
  for (const auto& pins : pins_) {
    for (const Cache::State::Pin& pin : pins) pin.count_use(0);
  }
  return true;
}

bool ChunkTable::mixes_versions() const {
  std::unordered_map<std::string_view, std::uint64_t> versions;
  for (const auto& pins : pins_) {
    for (const Cache::State::Pin& pin : pins) {
      if (versions.emplace(pin.object(), pin.version()).first->second != pin.version()) return true;
    }
  }
  return false;
}

const std::byte* ChunkTable::pin(std::int64_t number) {
  if (has_missed()) return nullptr;
  const Layout& layout = array_.layout();
  Dims object(layout.shape.size());
  Dims position = object;
  std::int64_t slot = 0;
  std::int64_t slot_stride = 1;
  std::int64_t rest = number;
  for (std::size_t axis = object.size(); axis-- > 0;) {
    const std::int64_t count = layout.chunks[axis].count(layout.shape[axis]);
    const std::int64_t per_object =
        layout.objects[axis].max_edge() / layout.chunks[axis].max_edge();
    position[axis] = rest % count;
    object[axis] = position[axis] / per_object;
    slot += position[axis] % per_object * slot_stride;
    slot_stride *= per_object;
    rest /= count;
  }
  std::optional pin = session_.find(cache_key(array_, array_.key(object), slot, position));
  if (!pin) {
    missed_ = true;
    return nullptr;
  }
  const std::byte* known = nullptr;
  const std::byte* const chunk = pin->data() != nullptr ? pin->data() : absent_;
  if (!chunks_[number].compare_exchange_strong(known, chunk)) return known;
  auto& pins = pins_[static_cast<std::size_t>(number) % pins_.size()];
  const LeafLock lock(&pins);
  pins.push_back(std::move(*pin));
  return chunk;
}

}  // namespace blazarr
