// A write from a device's memory. A GPU works on many chunks at once, but a commit asks for one at
// a time. So objects are taken in groups, and the first request for a chunk fetches its batch.

#include <deque>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/mutex.h"
#include "engine/device.h"
#include "engine/write/planned_edit.h"
#include "gpu/loop_nest.h"
#include "gpu/source.h"
#include "runtime/durability.h"

namespace blazarr {
namespace {

using Fetched = DeviceSource::Fetched;

// The pieces of some objects, in the order in which commits ask for them. Thread-safe.
class PieceFetcher {
 public:
  PieceFetcher(DeviceSource& source, const std::deque<Plan::Object>& objects) : source_(source) {
    for (const Plan::Object& object : objects) {
      std::vector<std::pair<std::int64_t, std::int64_t>> by_slot;
      by_slot.reserve(object.piece_count());
      for (std::int64_t piece = 0; piece < object.piece_count(); ++piece) {
        by_slot.emplace_back(object.slot(piece), piece);
      }
      std::ranges::sort(by_slot);
      std::vector<std::size_t>& places = places_.emplace_back(by_slot.size());
      for (const auto& [slot, piece] : by_slot) {
        places[piece] = entries_.size();
        entries_.push_back({.ref = {&object, piece}});
      }
    }
  }

  // The host holds a piece only until it is taken. After a conflict, it is fetched again.
  Fetched take(std::size_t object, std::int64_t piece) {
    const MutexLock lock(mutex_);
    const std::size_t place = places_[object][piece];
    Entry& entry = entries_[place];
    if (!entry.fetched) fetch_batch_around(place);
    entry.was_taken = true;
    return std::move(*std::exchange(entry.fetched, nullptr));
  }

 private:
  struct Entry {
    DeviceSource::PieceRef ref;
    std::unique_ptr<Fetched> fetched = {};
    bool was_taken = false;
  };

  void fetch_batch_around(std::size_t place) REQUIRES(mutex_) {
    const Entry& asked = entries_[place];
    const std::size_t size = source_.batch_size();
    const std::size_t first = place / size * size;
    std::vector<Entry*> missing;
    std::vector<DeviceSource::PieceRef> batch;
    for (Entry& entry :
         std::span(entries_).subspan(first, std::min(size, entries_.size() - first))) {
      const bool is_retried =
          asked.was_taken && entry.ref.object == asked.ref.object && &entry >= &asked;
      if (entry.fetched || (entry.was_taken && !is_retried)) continue;
      missing.push_back(&entry);
      batch.push_back(entry.ref);
    }
    std::vector<Fetched> results = source_.fetch(batch);
    for (std::size_t i = 0; i < missing.size(); ++i) {
      missing[i]->fetched = std::make_unique<Fetched>(std::move(results[i]));
    }
  }

  DeviceSource& source_;
  Mutex mutex_;
  std::vector<Entry> entries_ GUARDED_BY(mutex_);
  // The index into `entries_`, by object and piece.
  std::vector<std::vector<std::size_t>> places_;
};

class DeviceEdit final : public PlannedEdit {
 public:
  DeviceEdit(const StoredArray& array, const Plan::Object& object, const WriteOptions& options,
             const DeviceSource& source, FunctionRef<Fetched(std::int64_t)> fetch)
      : PlannedEdit(array, object, {}, options), source_(source), fetch_(fetch) {}

  std::optional<ByteSpan> encode(std::int64_t number, OldChunk old,
                                 EncodeScratch& scratch) const override {
    const Fetched fetched = fetch_(number);
    if (fetched.form == Fetched::Form::kLeftOut) return std::nullopt;
    const ByteSpan bytes = fetched.bytes.span();
    const std::optional<ByteSpan> encoded =
        fetched.form == Fetched::Form::kCompressed
            ? source_.finish(bytes, scratch.encoding)
            : encode_elements(number, bytes.data(), old, scratch);
    if (!encoded || encoded->data() != bytes.data()) return encoded;
    // No codec has copied the bytes, and they must outlast this call.
    const MutableByteSpan kept = scratch.elements.reserve(encoded->size());
    copy_bytes(*encoded, kept.data());
    return kept;
  }

  bool append_directly(Transaction& transaction) const override {
    return source_.append_directly(object(), transaction);
  }

 private:
  std::optional<ByteSpan> encode_elements(std::int64_t number, const std::byte* packed,
                                          OldChunk old, EncodeScratch& scratch) const {
    Placement placement;
    object().place(number, placement);
    const Coverage covered = object().coverage(number, placement);
    std::vector<std::vector<std::int64_t>> lists;
    placement.piece = device::with_packed_user(placement.piece, lists);
    return build(placement, covered, packed, old, scratch);
  }

  const DeviceSource& source_;
  FunctionRef<Fetched(std::int64_t)> fetch_;
};

}  // namespace

void device::write_array(const StoredArray& array, const Plan& plan, WriteSource values,
                         const WriteOptions& options) {
  DeviceSource source(array, plan, values, options);
  const std::int64_t count = plan.object_count();
  const std::int64_t group =
      std::max<std::int64_t>(source.batch_size() / ceil_divide(plan.piece_count(), count), 1);
  const std::optional<bool> durable = DurabilityScope::current();
  ParallelOptions groups = commit_loop(array);
  groups.max_grain = 1;
  groups.bytes_per_thread =
      saturating_add(groups.bytes_per_thread,
                     saturating_multiply(std::min(source.batch_size(), plan.piece_count()),
                                         array.chain().decoded_format().max_size));
  parallel_for(ceil_divide(count, group), groups, [&](std::int64_t number, std::int64_t) {
    std::deque<Plan::Object> objects;
    for (std::int64_t i = number * group; i < std::min((number + 1) * group, count); ++i) {
      objects.push_back(plan.object(i));
    }
    PieceFetcher fetcher(source, objects);
    parallel_for(std::ssize(objects), commit_loop(array),
                 [&](std::int64_t begin, std::int64_t end) {
                   const DurabilityScope durability(durable);
                   for (std::int64_t i = begin; i < end; ++i) {
                     checkpoint();
                     const auto fetch = [&](std::int64_t piece) { return fetcher.take(i, piece); };
                     commit(array, objects[i].position(),
                            DeviceEdit(array, objects[i], options, source, fetch));
                   }
                 });
  });
}

}  // namespace blazarr
