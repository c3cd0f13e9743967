// The values of some tiles, in memory.
#pragma once

#include "blazarr/batch.h"
#include "loader/order.h"
#include "runtime/buffer.h"

namespace blazarr::loader {

// Where one field of one tile is.
struct HeldField {
  // The tile's box in C order, or if the tile is scattered, its samples one after another. For a
  // CSR matrix, this is `indptr`, with one entry more than there are rows.
  const std::byte* data = nullptr;
  // A CSR matrix's entries, from the first of the tile's first row.
  const std::byte* values = nullptr;
  const std::byte* indices = nullptr;
};

class HeldTiles {
 public:
  // Reads the resident fields of every item. Each item counts as a tile.
  explicit HeldTiles(const Tiling& tiling);
  // Reads the rest of a cohort's parts. Throws `CorruptChunkError` for a damaged CSR index.
  HeldTiles(const Tiling& tiling, const Cohort& cohort, const CornerFinder& corners,
            const HeldTiles& residents);

  // A resident array is found in the `residents`, except for a CSR matrix's `indptr`.
  const HeldField& field(std::size_t part, std::size_t number) const {
    return fields_[part * dataset_.types.size() + number];
  }

 private:
  HeldField& field_to_set(std::size_t part, std::size_t number) {
    return fields_[part * dataset_.types.size() + number];
  }

  // The bytes of a box of one field.
  std::uint64_t bytes_of(std::size_t field, DimsView lengths) const;
  // These two queue a read, and return the next free place.
  std::byte* read_box(std::int64_t item, std::size_t field, DimsView corner, DimsView lengths,
                      std::byte* to);
  std::byte* queue(const Array& array, Selection selection, View out, Missing missing);
  void finish_reads();
  void read_entries(const Cohort& cohort);

  const Tiling& tiling_;
  const Dataset& dataset_;
  Buffer<std::byte> boxes_;
  Buffer<std::byte> entries_;
  std::vector<HeldField> fields_;
  std::vector<BatchRead> reads_;
};

}  // namespace blazarr::loader
