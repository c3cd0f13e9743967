#include "engine/write/planned_edit.h"

namespace blazarr {

PlannedEdit::PlannedEdit(const StoredArray& array, const Plan::Object& object, WriteSource values,
                         const WriteOptions& options)
    : array_(array),
      object_(object),
      values_(values.data),
      options_(options),
      only_erases_(omits_empty_chunks(array, options) && values.is_one_element &&
                   array.fill().fills({values.data, array.layout().item_size})) {}

std::vector<ObjectEdit::Target> PlannedEdit::targets() const {
  std::vector<Target> targets;
  targets.reserve(object_.piece_count());
  for (std::int64_t piece = 0; piece < object_.piece_count(); ++piece) {
    targets.push_back({.slot = object_.slot(piece), .number = piece});
  }
  return targets;
}

std::optional<ByteSpan> PlannedEdit::encode(std::int64_t number, OldChunk old,
                                            EncodeScratch& scratch) const {
  Placement placement;
  object_.place(number, placement);
  return build(placement, object_.coverage(number, placement), values_, old, scratch);
}

std::optional<ByteSpan> PlannedEdit::build(const Placement& placement, Coverage covered,
                                           const std::byte* values, OldChunk old,
                                           EncodeScratch& scratch) const {
  ChunkBuilder chunk(array_, placement.shape, options_, scratch);
  if (!options_.fields.empty()) covered = Coverage::kPart;
  if (covered == Coverage::kWhole) {
    return only_erases_ ? std::nullopt : chunk.encode_whole(placement.piece, values);
  }
  if (!chunk.load(old, covered)) {
    if (only_erases_) return std::nullopt;
    chunk.clear();
  }
  chunk.add(placement.piece, values);
  return chunk.encode();
}

}  // namespace blazarr
