#include "stream/row_batch.h"

#include <algorithm>
#include <utility>

#include "engine/device.h"
#include "kernel/copy.h"
#include "runtime/durability.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"
#include "store/snapshot_input.h"

namespace blazarr {
namespace {

// Returns the piece with one side laid out without gaps. `offset` and `stride` say which side: the
// chunk's or the user's.
Piece packed(Piece piece, std::int64_t Piece::* offset, std::int64_t PieceAxis::* stride) {
  piece.*offset = 0;
  std::int64_t size = piece.run;
  for (std::size_t i = piece.axes.size(); i-- > 0; size *= piece.axes[i].count) {
    piece.axes[i].*stride = size;
  }
  return piece;
}

}  // namespace

// The parts that fall in one object. A chunk's number is the index of its first part in `sources`.
class RowBatch::Edit final : public ObjectEdit {
 public:
  struct Source {
    const RowBatch* batch;
    const Part* part;
  };

  // `sources` are in order of slot.
  Edit(std::span<const Source> sources, Coverage coverage, bool syncs)
      : sources_(sources), coverage_(coverage), syncs_(syncs) {}

  std::vector<Target> targets() const override {
    std::vector<Target> targets;
    for (std::int64_t i = 0; i < std::ssize(sources_); ++i) {
      const std::int64_t slot = sources_[i].part->slot;
      if (targets.empty() || targets.back().slot != slot) targets.push_back({slot, i});
    }
    return targets;
  }

  Coverage coverage() const override { return coverage_; }
  Transaction::Contents contents() const override {
    return syncs_ ? Transaction::Contents::kCountedChunks : Transaction::Contents::kNewChunks;
  }

  std::optional<ByteSpan> encode(std::int64_t number, OldChunk old,
                                 EncodeScratch& scratch) const override {
    const auto [batch, part] = sources_[number];
    if (part->is_encoded) {
      if (!part->spooled) return std::nullopt;
      return batch->read(*part->spooled, scratch.elements);
    }
    Placement placement;
    place(sources_[number], placement);
    ChunkBuilder chunk(batch->layout_.array(), placement.shape, batch->options_, scratch);
    if (std::cmp_equal(placement.piece.bytes(), chunk.size())) {
      return chunk.encode_whole(placement.piece, batch->buffer_.get());
    }
    if (!chunk.load(old, coverage_)) chunk.clear();
    for (const Source& source : sources_.subspan(number)) {
      if (source.part->slot != part->slot) break;
      if (source.part != part) place(source, placement);
      add(source, placement.piece, chunk);
    }
    return chunk.encode();
  }

 private:
  static void place(const Source& source, Placement& placement) {
    const Plan plan = source.batch->plan();
    plan.object(source.part->object).place(source.part->piece, placement);
  }

  static void add(const Source& source, const Piece& piece, ChunkBuilder& chunk) {
    if (!source.part->spooled) return chunk.add(piece, source.batch->buffer_.get());
    Scratch scratch;
    chunk.add(packed(piece, &Piece::user_offset, &PieceAxis::user_stride),
              source.batch->read(*source.part->spooled, scratch).data());
  }

  std::span<const Source> sources_;
  Coverage coverage_;
  bool syncs_;
};

RowBatch::RowBatch(const RowLayout& layout, const WriteOptions& options, std::int64_t lane,
                   RowRange rows, BufferPool::Buffer buffer, device::Block on_device)
    : layout_(layout),
      options_(options),
      lane_(lane),
      rows_(rows),
      buffer_(std::move(buffer)),
      on_device_(std::move(on_device)) {}

void RowBatch::download() {
  if (!on_device_) return;
  device::copy({on_device_.get(), on_device_.get_deleter().device}, {buffer_.get()},
               rows_.count() * layout_.row_bytes());
  on_device_.reset();
}

std::uint64_t RowBatch::memory() const {
  return buffer_ ? buffer_.get_deleter().size + kBookkeepingBytes : 0;
}

void RowBatch::move_to_spool(std::shared_ptr<Spool> spool) {
  download();
  auto spooled = std::make_unique<SpooledValue>(std::move(spool));
  std::vector<Part> parts;
  const auto spool_part = [&](Part part, const Plan::Object& object) {
    checkpoint();
    Placement placement;
    object.place(part.piece, placement);
    const Piece& piece = placement.piece;
    EncodeScratch scratch;
    ChunkBuilder chunk(layout_.array(), placement.shape, options_, scratch);
    std::optional<ByteSpan> bytes;
    part.is_encoded = std::cmp_equal(piece.bytes(), chunk.size());
    if (part.is_encoded) {
      bytes = chunk.encode_whole(piece, buffer_.get());
    } else {
      const MutableByteSpan elements = scratch.elements.reserve(piece.bytes());
      copy_to_chunk(packed(piece, &Piece::chunk_offset, &PieceAxis::chunk_stride), buffer_.get(),
                    elements.data());
      bytes = elements;
    }
    if (bytes) {
      part.spooled = ByteRange{.offset = spooled->size(), .size = bytes->size()};
      spooled->append(*bytes);
    }
    parts.push_back(part);
  };
  // The loop has one item. It is there to reserve scratch memory from the budget.
  parallel_for(1, commit_loop(layout_.array()),
               [&](std::int64_t, std::int64_t) { for_each_part(spool_part); });
  parts_ = std::move(parts);
  spooled_ = std::move(spooled);
  spooled_bytes_ = static_cast<std::int64_t>(spooled_->size());
  buffer_.reset();
}

// An object that one lane fills at once is synced later, with many others. A power cut before that
// may leave it cut short, but then none of its rows is counted, and a resumed run erases it and
// starts it anew.
auto RowBatch::merge(std::span<RowBatch* const> batches, const StreamOptions& options)
    -> std::vector<Written> {
  const RowLayout& layout = batches.front()->layout_;
  const StoredArray& array = layout.array();
  // The batches of a band have the same objects, in the same order.
  const Plan plan = batches.front()->plan();
  std::vector<std::vector<Edit::Source>> sources(plan.object_count());
  std::int64_t rows = 0;
  bool has_first_row = false;
  for (RowBatch* const batch : batches) {
    has_first_row |= layout.band_around(batch->rows_.first).first == batch->rows_.first;
    batch->download();
    rows += batch->rows_.count();
    if (batch->parts_.empty()) {
      batch->for_each_part([&](const Part& part, const auto&) { batch->parts_.push_back(part); });
    }
    for (const Part& part : batch->parts_) sources[part.object].push_back({batch, &part});
  }
  const bool durable = options.durable.value_or(setting::durable());
  std::vector<Written> written(plan.object_count());
  const auto merge_object = [&](std::int64_t i) {
    const DurabilityScope durability(false);  // `Progress::save` syncs each folder once
    std::ranges::sort(sources[i], {}, [](const Edit::Source& from) { return from.part->slot; });
    const Dims position = plan.object(i).position();
    const bool whole = layout.covers_object(rows, position);
    const bool is_own = layout.has_one_lane(position);
    written[i] = {.key = array.key(position), .is_synced = durable || !whole || !is_own};
    const Edit edit(sources[i], whole ? Coverage::kWhole : Coverage::kPart, written[i].is_synced);
    try {
      commit(array, position, edit);
    } catch (const CorruptChunkError&) {
      if (!options.resume || !is_own || !has_first_row) throw;
      array.store().erase(written[i].key);
      commit(array, position, edit);
    }
  };
  array.io().for_each(plan.object_count(), merge_object, commit_loop(array));
  return written;
}

void RowBatch::for_each_part(FunctionRef<void(const Part&, const Plan::Object&)> visit) const {
  const Plan all = plan();
  for (std::int64_t number = 0; number < all.object_count(); ++number) {
    const Plan::Object object = all.object(number);
    for (std::int64_t piece = 0; piece < object.piece_count(); ++piece) {
      visit({.object = number, .piece = piece, .slot = object.slot(piece)}, object);
    }
  }
}

ByteSpan RowBatch::read(ByteRange spooled, Scratch& scratch) const {
  return SnapshotInput(*spooled_, spooled).fetch(0, scratch.reserve(spooled.size));
}

}  // namespace blazarr
