#include "engine/read.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "engine/chunk_source.h"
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

struct Shard {
  const Plan::Object& object;
  const std::string& key;
  // Null if it is absent.
  const OpenShard* open;
};

class Reader {
 public:
  Reader(const StoredArray& array, const Plan& plan, const ChunkSink& sink, CacheUse use)
      : array_(array),
        plan_(plan),
        sink_(sink),
        source_(array, plan, sink, use),
        chunk_work_(array.chain().decoded_format().max_size + kChunkOverhead) {}

  void run() const {
    const std::int64_t pieces_per_object = plan_.piece_count() / plan_.object_count();
    ParallelOptions options = sharing(pieces_per_object);
    options.max_grain = array_.is_sharded() ? 1 : kMaxObjectsPerClaim;
    parallel_for(plan_.object_count(), options, [&](std::int64_t begin, std::int64_t end) {
      const trace::Span span(trace::Stage::kFetch);
      if (!array_.is_sharded()) return read_plain_chunks(begin, end);
      for (std::int64_t i = begin; i < end; ++i) read_shard(plan_.object(i));
    });
  }

 private:
  ParallelOptions sharing(std::int64_t chunks_per_item) const {
    const std::uint64_t item_work = saturating_multiply(chunk_work_, chunks_per_item);
    return {.min_grain = static_cast<std::int64_t>(ceil_divide(kLeastWork, item_work)),
            .bytes_per_thread = saturating_add(sink_.scratch_bytes(array_.chain(), plan_),
                                               2 * array_.index_bytes()),
            .calling_thread_only = array_.chain().needs_calling_thread()};
  }

  void read_plain_chunks(std::int64_t begin, std::int64_t end) const {
    std::vector<std::string> keys;
    std::vector<std::int64_t> numbers;
    keys.reserve(end - begin);
    numbers.reserve(end - begin);
    for (std::int64_t number = begin; number < end; ++number) {
      const Plan::Object object = plan_.object(number);
      std::string key = array_.key(object.position());
      if (array_.at_key(key, [&] { return source_.serve_cached({object, 0, key}); })) continue;
      keys.push_back(std::move(key));
      numbers.push_back(number);
    }
    const auto use = [&](std::size_t i, const Snapshot* snapshot) {
      array_.at_key(keys[i],
                    [&] { read_plain_chunk({plan_.object(numbers[i]), 0, keys[i]}, snapshot); });
    };
    array_.store().open_each(keys, std::cref(use));
  }

  void read_plain_chunk(const PieceAddress& address, const Snapshot* snapshot) const {
    std::shared_ptr<const Snapshot> reopened;
    bool first = true;
    retry_on_conflict([&] {
      if (!std::exchange(first, false))
        snapshot = (reopened = array_.store().open(address.key)).get();
      if (snapshot == nullptr) trace::count(trace::Counter::kRequests);
      std::optional<StoredInput> input;
      source_.serve_stored(address, snapshot != nullptr ? &input.emplace(*snapshot) : nullptr);
      return true;
    });
  }

  void read_shard(const Plan::Object& object) const {
    const std::string key = array_.key(object.position());
    array_.at_key(key, [&] {
      std::vector<WantedChunk> wanted = serve_cached(object, key);
      if (wanted.empty()) return;
      bool first = true;
      retry_on_conflict([&] {
        if (!std::exchange(first, false)) forget_shard(array_, key);
        const std::shared_ptr shard = open_shard(array_, object.position(), key);
        read_chunks({object, key, shard.get()}, wanted);
        return true;
      });
    });
  }

  // Returns the pieces that are left.
  std::vector<WantedChunk> serve_cached(const Plan::Object& object, const std::string& key) const {
    constexpr std::int64_t kServed = -1;
    std::vector<WantedChunk> wanted(object.piece_count());
    for (std::int64_t piece = 0; piece < object.piece_count(); ++piece) wanted[piece].piece = piece;
    if (!source_.has_cache()) return wanted;
    parallel_for(object.piece_count(), sharing(1), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t piece = begin; piece < end; ++piece) {
        if (source_.serve_cached({object, piece, key})) wanted[piece].piece = kServed;
      }
    });
    std::erase_if(wanted, [](const WantedChunk& chunk) { return chunk.piece == kServed; });
    return wanted;
  }

  void read_chunks(const Shard& shard, std::span<WantedChunk> wanted) const {
    for (WantedChunk& chunk : wanted) {
      chunk.range =
          shard.open ? shard.open->index.find(shard.object.slot(chunk.piece)) : std::nullopt;
    }
    std::ranges::sort(wanted, {}, &WantedChunk::sort_key);
    const std::vector<Batch> batches = merge(wanted);
    const auto count = std::ssize(batches);
    parallel_for(count, sharing(std::ssize(wanted) / count),
                 [&](std::int64_t begin, std::int64_t end) {
                   for (std::int64_t i = begin; i < end; ++i) read_batch(shard, batches[i]);
                 });
  }

  std::vector<Batch> merge(std::span<const WantedChunk> wanted) const {
    // Short enough to leave every thread several.
    const std::int64_t fair = plan_.piece_count() / (8 * std::int64_t{setting::threads()});
    const std::size_t longest =
        sink_.fetches_in_place() ? 1 : std::max<std::size_t>(fair, kLeastWork / chunk_work_);
    std::vector<Batch> batches;
    for (const WantedChunk& chunk : wanted) {
      if (batches.empty() || batches.back().chunks.size() >= longest ||
          !batches.back().try_to_add(chunk)) {
        batches.push_back({.chunks = {&chunk, 1}, .range = chunk.range});
      }
    }
    return batches;
  }

  void read_batch(const Shard& shard, const Batch& batch) const {
    std::optional<StoredInput> stored;
    if (batch.range) stored.emplace(*shard.open->snapshot, *batch.range);
    for (const WantedChunk& chunk : batch.chunks) {
      const PieceAddress address = {shard.object, chunk.piece, shard.key};
      if (stored && batch.range && chunk.range && batch.chunks.size() > 1) {
        MemoryInput input(
            stored->all().subspan(chunk.range->offset - batch.range->offset, chunk.range->size));
        source_.serve_stored(address, &input);
      } else {
        source_.serve_stored(address, stored ? &*stored : nullptr);
      }
    }
  }

  const StoredArray& array_;
  const Plan& plan_;
  const ChunkSink& sink_;
  ChunkSource source_;
  std::uint64_t chunk_work_;
};

}  // namespace

void read(const StoredArray& array, const Plan& plan, const ChunkSink& sink, CacheUse use) {
  if (plan.object_count() > 0) Reader(array, plan, sink, use).run();
}

}  // namespace blazarr
