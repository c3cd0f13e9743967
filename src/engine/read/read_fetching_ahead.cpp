#include <algorithm>
#include <cerrno>

#include "base/arithmetic.h"
#include "engine/first_read.h"
#include "engine/read/decode.h"
#include "engine/read/neighbours.h"
#include "engine/read/reader.h"
#include "runtime/budget.h"
#include "runtime/buffer.h"
#include "runtime/settings.h"
#include "store/snapshot_input.h"

namespace blazarr {
namespace {

// Retries are limited here: unlike a file's, a server's new version need not mean that any writer
// is making progress.
void retry_on_change(FunctionRef<void()> read) {
  constexpr int kMostAttempts = 50;
  int attempts = 0;
  retry_on_conflict([&] {
    if (++attempts > kMostAttempts) {
      throw StoreError(EIO, "it changes whenever it is read, or the server's ETags are not steady");
    }
    read();
    return true;
  });
}

// Brings `input` into memory. Unlike scratch memory, which each of many I/O threads would keep for
// itself, `buffer` goes back to all of them.
ByteSpan download(const SnapshotInput& input, Buffer<std::byte>& buffer) {
  if (const std::optional<ByteSpan> bytes = input.in_memory()) return *bytes;
  buffer = Buffer<std::byte>(input.size());
  return input.fetch(0, buffer.span());
}

constexpr MergeLimits kOneRequest = {.gap = UINT64_MAX / 2};

class FetchAheadReader : Reader {
 public:
  using Reader::Reader;

  void run() const {
    const bool cached = source_.has_cache();
    const std::vector<Miss> misses = cached ? serve_cached_objects() : std::vector<Miss>();
    const std::int64_t count = cached ? std::ssize(misses) : plan_.object_count();
    if (count > 1 && has_neighbours()) return read_with_neighbours(count, misses);
    const std::int64_t rereads = count > 0 && source_.check().always_rereads() ? 1 : 0;
    ParallelOptions options = io_loop();
    options.bytes_per_thread = 2 * array_.index_bytes();
    parallel_for(rereads + count, options, [&](std::int64_t i, std::int64_t) {
      if (i < rereads) return source_.check().check_once();
      read_object(cached ? misses[i - rereads] : Miss{.object = i - rereads});
    });
  }

 private:
  using Cached = ChunkSource::Cached;

  // An object that the cache could not serve.
  struct Miss {
    std::int64_t object = 0;
    Cached cached = Cached::kNothing;
  };

  ParallelOptions io_loop() const {
    return array_.io().loop({.calling_thread_only = array_.chain().needs_calling_thread()});
  }

  // The scratch memory to decode a chunk whose encoded bytes are in memory already.
  std::uint64_t decoding_bytes() const {
    const std::uint64_t input = array_.chain().usual_stored_size();
    return array_.chain().is_uncompressed() ? 0 : scratch_bytes_ - std::min(scratch_bytes_, input);
  }

  Reservation reserve_transfer(std::uint64_t bytes) const {
    return Reservation::wait_for_transfer(bytes, decoding_bytes());
  }

  // Whether an object of up to `size` bytes is worth one more round trip, to come in ranges.
  bool comes_in_ranges(std::uint64_t size) const {
    const std::uint64_t range_bytes = array_.io().range_bytes();
    return range_bytes > 0 && size > 2 * range_bytes;
  }

  // Whether chunks are too large to fetch whole, and the sink can fetch just what it needs.
  bool sink_fetches() const {
    const std::uint64_t size = array_.chain().decoded_format().max_size;
    return array_.chain().is_uncompressed() && size > array_.io().request_bytes() &&
           scratch_bytes_ < size && !source_.has_cache();
  }

  // This runs on the CPU pool, so that a read which the cache answers wakes no I/O thread.
  std::vector<Miss> serve_cached_objects() const {
    std::vector<Miss> misses(plan_.object_count());
    parallel_for(std::ssize(misses), object_loop(), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        const Plan::Object object = plan_.object(i);
        const std::string key = array_.key(object.position());
        const auto serve = [&] { return source_.serve_if_all_cached(object, key, chunk_loop(1)); };
        misses[i] = {.object = i, .cached = array_.at_key(key, serve)};
      }
    });
    std::erase_if(misses, [](const Miss& miss) { return miss.cached == Cached::kServed; });
    return misses;
  }

  bool has_neighbours() const {
    return array_.store().holds_ranges() && !array_.is_sharded() && !array_.has_disk_cache() &&
           !comes_in_ranges(array_.chain().usual_stored_size());
  }

  // `misses` is empty if there is no cache.
  void read_with_neighbours(std::int64_t count, const std::vector<Miss>& misses) const {
    // Finding a chunk may take a request for a manifest, so several stretches are searched at once.
    constexpr std::int64_t kStretch = 4096;
    // HDF5 keeps the nodes of its index between the chunks.
    const MergeLimits limits = {.bytes = std::min(array_.io().range_bytes(), setting::memory() / 4),
                                .gap = sink_.gaps() == Gaps::kSkip ? 4 * kKiB : 64 * kKiB};
    parallel_for(ceil_divide(count, kStretch), io_loop(), [&](std::int64_t stretch, std::int64_t) {
      std::vector<std::int64_t> objects;
      for (std::int64_t i = stretch * kStretch; i < std::min(count, (stretch + 1) * kStretch);
           ++i) {
        objects.push_back(misses.empty() ? i : misses[i].object);
      }
      const std::vector<Neighbours> groups = group_neighbours(array_, plan_, objects, limits);
      parallel_for(std::ssize(groups), io_loop(),
                   [&](std::int64_t i, std::int64_t) { read_neighbours(groups[i]); });
    });
  }

  void read_neighbours(const Neighbours& group) const {
    if (group.objects.size() == 1) return read_object({.object = group.objects[0]});
    const trace::Span span(trace::Stage::kFetch);
    const Reservation transfer = reserve_transfer(group.bytes + array_.chain().usual_stored_size());
    array_.store().open_each(group.keys, [&](std::size_t i, const Snapshot* snapshot) {
      array_.at_key(group.keys[i], [&] {
        const Plan::Object object = plan_.object(group.objects[i]);
        if (snapshot == nullptr) return serve_absent_object({object, 0, group.keys[i]});
        source_.check().note_object(*snapshot, group.keys[i]);
        SnapshotInput input(*snapshot);
        read_chunk({object, 0, group.keys[i]}, input);
      });
    });
  }

  void read_object(Miss miss) const {
    const trace::Span span(trace::Stage::kFetch);
    const Plan::Object object = plan_.object(miss.object);
    const std::string key = array_.key(object.position());
    array_.at_key(key, [&] {
      // Another read may have loaded it while this one waited for a thread.
      if (source_.serve_if_all_cached(object, key, chunk_loop(1)) == Cached::kServed) return;
      if (!array_.is_sharded()) return read_plain_chunk({object, 0, key});
      const bool had_ranges = array_.io().range_bytes() > 0;
      if (miss.cached == Cached::kNothing && try_whole_shard(object, key)) return;
      if (try_cached_index(object, key)) return;
      retry_on_change([&] {
        const std::shared_ptr open = open_shard(array_, object.position(), key);
        // The server may just have shown that it ignores ranges, or does not name its versions.
        const bool lost_ranges = had_ranges && array_.io().range_bytes() == 0;
        if (lost_ranges && miss.cached == Cached::kNothing && try_whole_shard(object, key)) return;
        const Shard shard = begin_shard(object, key, open.get());
        read_by_index(shard, serve_cached(shard));
      });
    });
  }

  void read_plain_chunk(const PieceAddress& address) const {
    const std::uint64_t most = sink_fetches() ? 0 : array_.chain().usual_stored_size();
    // The start of a large chunk comes first. It tells the version, and the size to reserve.
    const bool is_large = comes_in_ranges(most);
    FirstRead first = sink_fetches() ? FirstRead() : first_read_of_chunk(array_.chain());
    if (is_large) first = {.size = kMiB};
    retry_on_change([&] {
      const Reservation start =
          is_large ? Reservation::wait_for_opening(kMiB) : reserve_transfer(most);
      const std::shared_ptr snapshot = array_.open_object(address.key, first);
      if (snapshot == nullptr) return serve_absent_object(address);
      source_.check().note_object(*snapshot, address.key);
      SnapshotInput input(*snapshot);
      const bool has_rest =
          is_large && !input.in_memory() && input.size() <= array_.chain().max_stored_size();
      const Reservation rest = reserve_transfer(has_rest ? input.size() : 0);
      read_chunk(address, input);
    });
  }

  void read_chunk(const PieceAddress& address, SnapshotInput& input) const {
    if (sink_fetches()) return source_.serve_stored(address, &input);
    if (input.size() > array_.chain().max_stored_size()) {
      ChainScratch scratch;
      decode_whole(array_.chain(), input, scratch);  // which refuses it unread
    }
    Buffer<std::byte> buffer;
    MemoryInput fetched(download(input, buffer));
    const CpuTurn turn;
    const Reservation scratch = Reservation::wait_for_decoding(decoding_bytes());
    source_.serve_stored(address, &fetched);
  }

  // Fetches the shard with one request, if all of it is wanted and it is not large.
  bool try_whole_shard(const Plan::Object& object, const std::string& key) const {
    std::optional<ShardFormat> own;
    const ShardFormat& format = array_.shard_format(object.position(), own);
    if (object.coverage() == Coverage::kPart && object.piece_count() < format.slot_count()) {
      return false;
    }
    const std::uint64_t most = saturating_add(
        saturating_multiply(array_.chain().usual_stored_size(), object.piece_count()),
        format.index_size());
    if (most > setting::memory() / 2 || comes_in_ranges(most)) return false;

    const Reservation transfer = reserve_transfer(most);
    const std::shared_ptr snapshot =
        array_.open_object(key, {.part = FirstRead::Part::kWhole, .size = most});
    if (snapshot == nullptr) {
      trace::count(trace::Counter::kRequests);
      const Shard absent = begin_shard(object, key, nullptr);
      read_by_index(absent, serve_cached(absent));
      return true;
    }
    if (!snapshot->in_memory()) return false;
    SnapshotInput whole(*snapshot);
    const ByteRange place = format.index_range(whole.size());
    MemoryInput index(whole.all().subspan(place.offset, place.size));
    const OpenShard open = {snapshot,
                            std::make_shared<ShardIndex>(format.decode_index(index, whole.size()))};
    const Shard shard = begin_shard(object, key, &open);
    std::vector<WantedChunk> wanted = serve_cached(shard);
    locate(shard, wanted);
    for (const MergedRange& merged : merge_ranges(wanted, {.gap = whole.size()})) {
      if (merged.range) {
        decode(shard, merged.chunks, whole.all(), 0);
      } else {
        read_range(shard, merged);
      }
    }
    return true;
  }

  // Reads by the shard's cached index, and returns false if there is none or it is stale. Where the
  // store allows, the request for a chunk doubles as the check that the index is current.
  bool try_cached_index(const Plan::Object& object, const std::string& key) const {
    const std::shared_ptr cached = cached_shard(array_, key);
    if (cached == nullptr || cached->snapshot == nullptr) return false;
    const Shard shard = begin_shard(object, key, cached.get());
    std::vector<WantedChunk> wanted = serve_cached(shard);
    const bool is_checked_by_read = cached->snapshot->reads_only_while_current() &&
                                    std::ranges::any_of(wanted, [&](const WantedChunk& chunk) {
                                      return !cached->index->is_empty(object.slot(chunk.piece));
                                    });
    if (!is_checked_by_read && !cached->snapshot->is_current()) return false;
    try {
      read_by_index(shard, std::move(wanted));
      return true;
    } catch (const VersionGone&) {
      trace::count(trace::Counter::kConflicts);
      return false;
    }
  }

  // An index that no request has confirmed may seem damaged only because it is stale.
  void read_by_index(const Shard& shard, std::vector<WantedChunk> wanted) const {
    if (wanted.empty()) return;
    try {
      read_chunks(shard, wanted);
    } catch (const CorruptChunkError&) {
      if (shard.open == nullptr) throw;
      const Snapshot& snapshot = *shard.open->snapshot;
      if (snapshot.reads_only_while_current() && !snapshot.is_current()) throw VersionGone();
      throw;
    }
  }

  // Whether a change to the shard between two requests could go unnoticed. A store without versions
  // tells them apart by the index. If all chunks have one size, as uncompressed chunks do, every
  // version has the same index, so only a single request is sure to read a single version.
  static bool hides_changes(const Shard& shard, std::span<const WantedChunk> wanted) {
    if (shard.open == nullptr || shard.open->snapshot->version() != 0 ||
        !shard.open->snapshot->reads_only_while_current()) {
      return false;
    }
    std::optional<std::uint64_t> size;
    return std::ranges::all_of(wanted, [&](const WantedChunk& chunk) {
      if (chunk.range && !size) size = chunk.range->size;
      return !chunk.range || chunk.range->size == size;
    });
  }

  void read_chunks(const Shard& shard, std::span<WantedChunk> wanted) const {
    locate(shard, wanted);
    const IoScheduler io = array_.io();
    const std::uint64_t range_bytes = io.range_bytes();
    const MergeLimits usual = {.bytes = std::min(range_bytes > 0 ? range_bytes : io.request_bytes(),
                                                 setting::memory() / 4),
                               .gap = sink_.gaps() == Gaps::kSkip ? 0 : io.gap_bytes()};
    const std::vector<MergedRange> ranges =
        merge_ranges(wanted, hides_changes(shard, wanted) ? kOneRequest : usual);
    // A cached index cannot be trusted about absent chunks until a request has confirmed it.
    const bool some_absent = !ranges.back().range;
    parallel_for(std::ssize(ranges) - (some_absent ? 1 : 0), io_loop(),
                 [&](std::int64_t i, std::int64_t) { read_range(shard, ranges[i]); });
    if (some_absent) read_range(shard, ranges.back());
  }

  void read_range(const Shard& shard, const MergedRange& merged) const {
    // Absent chunks are served on the I/O thread, since checking that the array still exists may
    // take a request.
    if (!merged.range) return serve_fetched(shard, merged.chunks, {}, 0);
    const bool alone = merged.chunks.size() == 1;
    const Reservation transfer =
        alone && sink_fetches() ? Reservation() : reserve_transfer(merged.range->size);
    SnapshotInput stored(*shard.open->snapshot, *merged.range);
    if (alone) return read_chunk(shard.address(merged.chunks[0].piece), stored);
    Buffer<std::byte> buffer;
    decode(shard, merged.chunks, download(stored, buffer), merged.range->offset);
  }

  void decode(const Shard& shard, std::span<const WantedChunk> chunks, ByteSpan bytes,
              std::uint64_t offset) const {
    const CpuTurn turn;
    const Reservation scratch = Reservation::wait_for_decoding(decoding_bytes());
    parallel_for(std::ssize(chunks), chunk_loop(1), [&](std::int64_t begin, std::int64_t end) {
      serve_fetched(shard, chunks.subspan(begin, end - begin), bytes, offset);
    });
  }
};

}  // namespace

void read_fetching_ahead(const StoredArray& array, const Plan& plan, const ChunkSink& sink,
                         const ChunkSource& source) {
  FetchAheadReader(array, plan, sink, source).run();
}

}  // namespace blazarr
