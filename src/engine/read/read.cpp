#include "engine/read/read.h"

#include "base/arithmetic.h"
#include "base/hash.h"
#include "engine/read/reader.h"

namespace blazarr {
namespace {

constexpr std::int64_t kMaxObjectsPerClaim = 128;
// Work is measured in bytes decoded. These are the fixed cost of a chunk, and the least work that
// is worth another thread.
constexpr std::uint64_t kChunkOverhead = 4 * kKiB;
constexpr std::uint64_t kLeastWork = 32 * kKiB;

}  // namespace

Reader::Reader(const StoredArray& array, const Plan& plan, const ChunkSink& sink,
               const ChunkSource& source)
    : array_(array),
      plan_(plan),
      sink_(sink),
      source_(source),
      scratch_bytes_(sink.scratch_bytes(array.chain(), plan)) {}

ParallelOptions Reader::chunk_loop(std::int64_t chunks_per_item) const {
  const std::uint64_t item_work = saturating_multiply(
      array_.chain().decoded_format().max_size + kChunkOverhead, chunks_per_item);
  return {.min_grain = static_cast<std::int64_t>(ceil_divide(kLeastWork, item_work)),
          .bytes_per_thread = saturating_add(scratch_bytes_, 2 * array_.index_bytes()),
          .calling_thread_only = array_.chain().needs_calling_thread(),
          .may_block = true};
}

ParallelOptions Reader::object_loop() const {
  ParallelOptions options = chunk_loop(plan_.piece_count() / plan_.object_count());
  options.max_grain = array_.is_sharded() ? 1 : kMaxObjectsPerClaim;
  return options;
}

auto Reader::begin_shard(const Plan::Object& object, const std::string& key,
                         const OpenShard* open) const -> Shard {
  constexpr std::uint64_t kAbsent = UINT64_MAX;
  if (open == nullptr) return {object, key, nullptr, kAbsent};
  source_.check().note_object(*open->snapshot, key);
  if (!source_.has_cache()) return {object, key, open, 0};
  const std::uint64_t version = open->snapshot->version();
  return {object, key, open, version != 0 ? version : unique_number()};
}

std::vector<WantedChunk> Reader::serve_cached(const Shard& shard) const {
  constexpr std::int64_t kServed = -1;
  std::vector<WantedChunk> wanted(shard.object.piece_count());
  for (std::int64_t piece = 0; piece < std::ssize(wanted); ++piece) wanted[piece].piece = piece;
  if (!source_.has_cache()) return wanted;
  parallel_for(std::ssize(wanted), chunk_loop(1), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      if (source_.serve_cached(shard.address(i))) wanted[i].piece = kServed;
    }
  });
  std::erase_if(wanted, [](const WantedChunk& chunk) { return chunk.piece == kServed; });
  return wanted;
}

void Reader::serve_absent_object(const PieceAddress& address) const {
  trace::count(trace::Counter::kRequests);
  source_.serve_stored(address, nullptr);
}

void Reader::locate(const Shard& shard, std::span<WantedChunk> wanted) {
  for (WantedChunk& chunk : wanted) {
    chunk.range =
        shard.open ? shard.open->index->find(shard.object.slot(chunk.piece)) : std::nullopt;
  }
}

void Reader::serve_fetched(const Shard& shard, std::span<const WantedChunk> chunks, ByteSpan bytes,
                           std::uint64_t offset) const {
  for (const WantedChunk& chunk : chunks) {
    std::optional<MemoryInput> input;
    if (chunk.range) input.emplace(bytes.subspan(chunk.range->offset - offset, chunk.range->size));
    source_.serve_stored(shard.address(chunk.piece), input ? &*input : nullptr);
  }
}

void read(const StoredArray& array, const Plan& plan, const ChunkSink& sink, CacheUse use) {
  if (plan.object_count() == 0) return;
  const ChunkSource source(array, plan, sink, use);
  try {
    (array.io().fetches_ahead() ? read_fetching_ahead : read_on_demand)(array, plan, sink, source);
  } catch (const CorruptChunkError& error) {
    // The damage may have happened on the way, and must not be kept.
    if (array.has_disk_cache()) array.cache()->disk()->discard(array.store(), error.key());
    array.freshness().check(&plan);  // the chunk may be another array's
    throw;
  }
  try {
    source.check().finish();
  } catch (const StoreError&) {
    // The array was replaced while chunks went into the cache.
    if (source.has_cache()) array.cache()->forget_folder(array.identity());
    throw;
  }
}

}  // namespace blazarr
