#include "tools/copy/source_chunks.h"

#include <algorithm>
#include <atomic>

#include "base/arithmetic.h"
#include "base/mutex.h"
#include "engine/read/shard_index_cache.h"
#include "store/io_scheduler.h"
#include "store/snapshot_input.h"

namespace blazarr {
namespace {

constexpr std::uint64_t kLargeShard = 64 * kMiB;
constexpr std::size_t kMaxChunks = 1 << 20;

// Returns the numbers of a shard's stored chunks, in the array's grid of `counts` chunks.
std::vector<std::int64_t> chunks_in(const StoredArray& array, DimsView object, DimsView counts) {
  const Layout& layout = array.layout();
  const std::string key = array.key(object);
  std::shared_ptr<const OpenShard> shard;
  array.at_key(key, [&] {
    retry_on_conflict([&] {
      shard = open_shard(array, object, key);
      return true;
    });
  });
  if (!shard) return {};
  Dims first(object.size());
  Dims slots(object.size());
  for (std::size_t axis = 0; axis < object.size(); ++axis) {
    const std::int64_t edge = layout.chunks[axis].max_edge();
    first[axis] = layout.objects[axis].start(object[axis]) / edge;
    slots[axis] = layout.objects[axis].start(object[axis] + 1) / edge - first[axis];
  }
  std::vector<std::int64_t> numbers;
  for (std::int64_t slot = 0; slot < shard->index->slot_count(); ++slot) {
    if (shard->index->is_empty(slot)) continue;
    Dims position = cell_position(slot, slots);
    std::ranges::transform(position, first, position.begin(), std::plus());
    if (std::ranges::equal(position, counts, std::less())) {
      numbers.push_back(cell_number(position, counts));
    }
  }
  return numbers;
}

}  // namespace

bool SourceChunks::has_any(const Box& elements) const {
  const Layout& layout = array->layout();
  if (!chunks) return stored_chunks->has_any(cells_of(elements, layout.objects));
  return any_within(*chunks, cell_counts(layout.chunks, layout.shape),
                    cells_of(elements, layout.chunks));
}

void SourceChunks::read_shard_indexes() {
  const Layout& layout = array->layout();
  if (!array->is_sharded() || !stored_chunks->listed() ||
      saturating_multiply(product(max_edges(layout.objects)), layout.item_size) < kLargeShard) {
    return;
  }
  const Dims counts = cell_counts(layout.chunks, layout.shape);
  Mutex mutex;
  std::vector<std::int64_t> all;  // guarded by `mutex` during the loop
  std::atomic<bool> too_many = false;
  const auto add_shard = [&](std::int64_t i) {
    if (too_many) return;
    const std::vector<std::int64_t> found = chunks_in(*array, stored_chunks->position(i), counts);
    const MutexLock lock(mutex);
    all.insert(all.end(), found.begin(), found.end());
    too_many = all.size() > kMaxChunks;
  };
  array->io().for_each(stored_chunks->stored_count(), add_shard,
                       {.bytes_per_thread = 2 * array->index_bytes()});
  if (too_many || std::ssize(all) == product(counts)) return;
  std::ranges::sort(all);
  chunks = std::make_shared<std::vector<std::int64_t>>(std::move(all));
}

}  // namespace blazarr
