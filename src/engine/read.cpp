#include "engine/read.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "engine/chunk_reader.h"
#include "engine/open_shards.h"
#include "engine/stored_input.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

constexpr std::int64_t kMaxObjectsPerClaim = 128;
// Neighbours in a shard are fetched together up to this size, across gaps of up to this size.
constexpr std::uint64_t kMaxBatch = 128 * kKiB;
constexpr std::uint64_t kMaxGap = 4 * kKiB;
// A chunk's work in bytes decoded, beside its own, and the least work that is worth a thread.
constexpr std::uint64_t kChunkOverhead = 4 * kKiB;
constexpr std::uint64_t kLeastWork = 32 * kKiB;

struct WantedChunk {
  // Nothing for an absent chunk.
  std::optional<ByteRange> range;
  std::int64_t piece = 0;

  std::uint64_t sort_key() const { return range ? range->offset : UINT64_MAX; }
};

// Chunks of a shard that one thread takes, and the one range that holds them.
struct Batch {
  std::span<const WantedChunk> chunks;
  std::optional<ByteRange> range;

  bool try_to_add(const WantedChunk& next) {
    if (range.has_value() != next.range.has_value()) return false;
    if (range && next.range) {
      const std::uint64_t size = std::max(range->end(), next.range->end()) - range->offset;
      if (size > kMaxBatch || next.range->offset > range->end() + kMaxGap) return false;
      range->size = size;
    }
    chunks = {chunks.data(), chunks.size() + 1};
    return true;
  }
};

class Reader {
 public:
  Reader(const StoredArray& array, const Plan& plan, std::byte* out, const ReadOptions& options)
      : array_(array),
        plan_(plan),
        chunks_(array, out, options),
        chunk_work_(array.chain().decoded_format().max_size + kChunkOverhead) {}

  void run() const {
    const std::int64_t pieces_per_object = plan_.piece_count() / plan_.object_count();
    ParallelOptions options = sharing(pieces_per_object);
    options.max_grain = array_.is_sharded() ? 1 : kMaxObjectsPerClaim;
    parallel_for(plan_.object_count(), options, [&](std::int64_t begin, std::int64_t end) {
      if (!array_.is_sharded()) return read_plain_chunks(begin, end);
      for (std::int64_t i = begin; i < end; ++i) read_shard(plan_.object(i));
    });
  }

 private:
  ParallelOptions sharing(std::int64_t chunks_per_item) const {
    const std::uint64_t item_work = saturating_multiply(chunk_work_, chunks_per_item);
    return {
        .min_grain = static_cast<std::int64_t>(ceil_divide(kLeastWork, item_work)),
        .bytes_per_thread = saturating_add(chunks_.scratch_bytes(plan_), 2 * array_.index_bytes()),
        .calling_thread_only = array_.chain().needs_calling_thread()};
  }

  void read_plain_chunks(std::int64_t begin, std::int64_t end) const {
    std::vector<std::string> keys;
    keys.reserve(end - begin);
    for (std::int64_t i = begin; i < end; ++i)
      keys.push_back(array_.key(plan_.object(i).position()));
    const auto use = [&](std::size_t i, const Snapshot* snapshot) {
      checkpoint();
      Placement placement;
      plan_.object(begin + static_cast<std::int64_t>(i)).place(0, placement);
      array_.at_key(keys[i], [&] { read_plain_chunk(placement, keys[i], snapshot); });
    };
    array_.store().open_each(keys, std::cref(use));
  }

  void read_plain_chunk(const Placement& placement, const std::string& key,
                        const Snapshot* snapshot) const {
    std::shared_ptr<const Snapshot> reopened;
    bool first = true;
    retry_on_conflict([&] {
      if (!std::exchange(first, false)) snapshot = (reopened = array_.store().open(key)).get();
      std::optional<StoredInput> input;
      chunks_.read(placement, snapshot != nullptr ? &input.emplace(*snapshot) : nullptr);
      return true;
    });
  }

  void read_shard(const Plan::Object& object) const {
    const std::string key = array_.key(object.position());
    bool first = true;
    array_.at_key(key, [&] {
      retry_on_conflict([&] {
        if (!std::exchange(first, false)) forget_shard(array_, key);
        read_chunks_of(open_shard(array_, object.position(), key).get(), object);
        return true;
      });
    });
  }

  // `shard` is null if it is absent.
  void read_chunks_of(const OpenShard* shard, const Plan::Object& object) const {
    std::vector<WantedChunk> wanted(object.piece_count());
    for (std::int64_t piece = 0; piece < object.piece_count(); ++piece) {
      wanted[piece].piece = piece;
      if (shard != nullptr) wanted[piece].range = shard->index.find(object.slot(piece));
    }
    std::ranges::sort(wanted, {}, &WantedChunk::sort_key);
    const std::vector<Batch> batches = merge(wanted);
    const auto count = std::ssize(batches);
    parallel_for(count, sharing(object.piece_count() / count),
                 [&](std::int64_t begin, std::int64_t end) {
                   for (std::int64_t i = begin; i < end; ++i) read_batch(shard, object, batches[i]);
                 });
  }

  std::vector<Batch> merge(std::span<const WantedChunk> wanted) const {
    // Short enough to leave every thread several.
    const std::int64_t fair = plan_.piece_count() / (8 * std::int64_t{setting::threads()});
    const std::size_t longest =
        chunks_.fetches_in_place() ? 1 : std::max<std::size_t>(fair, kLeastWork / chunk_work_);
    std::vector<Batch> batches;
    for (const WantedChunk& chunk : wanted) {
      if (batches.empty() || batches.back().chunks.size() >= longest ||
          !batches.back().try_to_add(chunk)) {
        batches.push_back({.chunks = {&chunk, 1}, .range = chunk.range});
      }
    }
    return batches;
  }

  void read_batch(const OpenShard* shard, const Plan::Object& object, const Batch& batch) const {
    std::optional<StoredInput> stored;
    if (batch.range) stored.emplace(*shard->snapshot, *batch.range);
    Placement placement;
    for (const WantedChunk& chunk : batch.chunks) {
      checkpoint();
      object.place(chunk.piece, placement);
      if (stored && batch.range && chunk.range && batch.chunks.size() > 1) {
        MemoryInput input(
            stored->all().subspan(chunk.range->offset - batch.range->offset, chunk.range->size));
        chunks_.read(placement, &input);
      } else {
        chunks_.read(placement, stored ? &*stored : nullptr);
      }
    }
  }

  const StoredArray& array_;
  const Plan& plan_;
  ChunkReader chunks_;
  std::uint64_t chunk_work_;
};

}  // namespace

void read(const StoredArray& array, const Plan& plan, std::byte* out, const ReadOptions& options) {
  if (plan.object_count() > 0) Reader(array, plan, out, options).run();
}

}  // namespace blazarr
