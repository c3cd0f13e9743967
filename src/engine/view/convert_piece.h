// Converts elements of one decoded chunk.
#pragma once

#include "engine/view/converter.h"
#include "plan/factor.h"

namespace blazarr {

class ChunkConverter {
 public:
  // `chunk` is null if it is absent, and each element is then `fill`. It starts `skipped` bytes
  // into the chunk, and offsets count from there. A uniform converter needs no `placement`.
  ChunkConverter(const Converter& converter, const Layout& layout, const Placement* placement,
                 const std::byte* chunk, ByteSpan fill, std::int64_t skipped = 0)
      : converter_(converter),
        layout_(layout),
        placement_(placement),
        chunk_(chunk),
        fill_(fill),
        skipped_(skipped) {}

  // As `copy_to_user`. The user's strides are for converted elements. The elements of a run lie
  // `piece.item_size` apart on both sides.
  void convert(const Piece& piece, std::byte* user) const;

  // Converts the elements at up to `ViewStep::kBlock` offsets, into consecutive places.
  void convert_listed(std::span<const std::int64_t> offsets, std::byte* to) const;

 private:
  void convert_rows(const Piece& outer, const PieceAxis& row, std::byte* user) const;
  void convert_scattered(const Piece& outer, const PieceAxis& row, std::byte* user) const;
  // These give the entries, in a table with these strides, of the elements from `offset` on, and of
  // the one at it.
  void list_entries(std::int64_t offset, DimsView strides, std::span<std::int64_t> entries) const;
  std::int64_t entry_at(std::int64_t offset, DimsView strides) const;

  const Converter& converter_;
  const Layout& layout_;
  const Placement* placement_;
  const std::byte* chunk_;
  ByteSpan fill_;
  std::int64_t skipped_;
};

// The same elements, with a loop in place of the run, as a piece whose items have `item_size`
// bytes.
Piece with_item_size(Piece piece, std::size_t item_size);

}  // namespace blazarr
