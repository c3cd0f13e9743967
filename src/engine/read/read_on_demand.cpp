#include <algorithm>

#include "base/arithmetic.h"
#include "engine/read/reader.h"
#include "runtime/settings.h"
#include "store/local/local_store.h"
#include "store/local/read_ahead.h"
#include "store/snapshot_input.h"

namespace blazarr {
namespace {

// Neighbours in a shard are fetched together up to this size, across gaps of up to this size.
constexpr std::uint64_t kMaxMergedBytes = 128 * kKiB;
constexpr std::uint64_t kMaxGap = 4 * kKiB;
// Up to this size, a disk takes little longer for a whole chunk than for a part.
constexpr std::uint64_t kAlwaysReadAhead = 512 * kKiB;

class OnDemandReader : Reader {
 public:
  using Reader::Reader;

  void run() const {
    const auto ask = [this](std::int64_t number) { expect_plain_chunk(plan_.object(number)); };
    ReadAhead ahead(plan_.object_count(), array_.chain().decoded_format().max_size, ask);
    parallel_for(plan_.object_count(), object_loop(), [&](std::int64_t begin, std::int64_t end) {
      const trace::Span span(trace::Stage::kFetch);
      if (!array_.is_sharded()) return read_plain_chunks(begin, end, ahead);
      for (std::int64_t i = begin; i < end; ++i) read_shard(plan_.object(i));
    });
  }

 private:
  void read_plain_chunks(std::int64_t begin, std::int64_t end, ReadAhead& ahead) const {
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
    ReadAhead::Position position(ahead);
    const auto use = [&](std::size_t i, const Snapshot* snapshot) {
      position.move_to(numbers[i]);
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
      if (snapshot == nullptr) {
        serve_absent_object(address);
      } else {
        source_.check().note_object(*snapshot, address.key);
        SnapshotInput input(*snapshot);
        source_.serve_stored(address, &input);
      }
      return true;
    });
  }

  void read_shard(const Plan::Object& object) const {
    const std::string key = array_.key(object.position());
    array_.at_key(key, [&] {
      if (source_.serve_if_all_cached(object, key, chunk_loop(1)) == ChunkSource::Cached::kServed) {
        return;
      }
      std::shared_ptr shard = cached_shard(array_, key);
      if (shard && !(shard->snapshot && shard->snapshot->is_current())) shard = nullptr;
      retry_on_conflict([&] {
        const std::shared_ptr used =
            shard ? std::exchange(shard, nullptr) : open_shard(array_, object.position(), key);
        read_chunks(begin_shard(object, key, used.get()));
        return true;
      });
    });
  }

  void read_chunks(const Shard& shard) const {
    std::vector<WantedChunk> wanted = serve_cached(shard);
    if (wanted.empty()) return;
    locate(shard, wanted);
    const std::vector<MergedRange> ranges = merge_ranges(
        wanted, {.chunks = most_chunks_per_range(), .bytes = kMaxMergedBytes, .gap = kMaxGap});
    const auto count = std::ssize(ranges);
    const auto ask = [&](std::int64_t number) { expect_range(shard, ranges[number]); };
    ReadAhead ahead(count, ranges[0].range.value_or(ByteRange()).size, ask);
    parallel_for(count, chunk_loop(std::ssize(wanted) / count),
                 [&](std::int64_t begin, std::int64_t end) {
                   ReadAhead::Position position(ahead);
                   for (std::int64_t i = begin; i < end; ++i) {
                     position.move_to(i);
                     read_range(shard, ranges[i]);
                   }
                 });
  }

  // The codecs may fetch only the wanted part of a large chunk, so it is read ahead only if most of
  // it is wanted.
  bool is_worth_reading_ahead(const Plan::Object& object, std::int64_t piece,
                              std::uint64_t stored_size) const {
    if (stored_size <= kAlwaysReadAhead) return true;
    Placement placement;
    object.place(piece, placement);
    return stored_size <= array_.chain().max_stored_size() &&
           std::cmp_greater(placement.piece.bytes(), array_.chain().decoded_format().max_size / 2);
  }

  void expect_plain_chunk(const Plan::Object& object) const {
    if (!local_context(array_.store())) return;
    try {
      const std::shared_ptr file = array_.store().open(array_.key(object.position()));
      if (file && is_worth_reading_ahead(object, 0, file->size()))
        prefetch(*file, {0, file->size()});
    } catch (const StoreError&) {  // NOLINT(bugprone-empty-catch): the chunk's own read reports it
    }
  }

  void expect_range(const Shard& shard, const MergedRange& merged) const {
    if (merged.range &&
        is_worth_reading_ahead(shard.object, merged.chunks[0].piece, merged.range->size)) {
      prefetch(*shard.open->snapshot, *merged.range);
    }
  }

  // Few enough that every thread gets several ranges.
  std::size_t most_chunks_per_range() const {
    if (sink_.fetches_in_place()) return 1;
    const std::int64_t fair = plan_.piece_count() / (8 * std::int64_t{setting::threads()});
    return std::max(fair, chunk_loop(1).min_grain - 1);
  }

  void read_range(const Shard& shard, const MergedRange& merged) const {
    if (!merged.range) return serve_fetched(shard, merged.chunks, {}, 0);
    SnapshotInput stored(*shard.open->snapshot, *merged.range);
    if (merged.chunks.size() > 1) {
      return serve_fetched(shard, merged.chunks, stored.all(), merged.range->offset);
    }
    source_.serve_stored(shard.address(merged.chunks[0].piece), &stored);
  }
};

}  // namespace

void read_on_demand(const StoredArray& array, const Plan& plan, const ChunkSink& sink,
                    const ChunkSource& source) {
  OnDemandReader(array, plan, sink, source).run();
}

}  // namespace blazarr
