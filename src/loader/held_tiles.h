// The values of some tiles, in memory.
#pragma once

#include <array>

#include "blazarr/batch.h"
#include "loader/csr_checks.h"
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

// A CSR tile ends just before a chunk does. The entries in between begin the next tile, and are
// handed on to it, so that it need not read that chunk again.
struct Overhang {
  std::int64_t start = 0;
  std::vector<std::byte> bytes = {};
};

// One tile's overhangs, by field: that of the values, and that of the indices.
using Overhangs = std::vector<std::array<Overhang, 2>>;

struct Handover {
  // Null unless the tile before this one comes earlier in the epoch.
  std::shared_ptr<const Overhangs> taken;
  std::shared_ptr<Overhangs> given;
};

class HeldTiles {
 public:
  // Reads the resident fields of every item. Each item counts as a tile.
  explicit HeldTiles(const Tiling& tiling);
  // Reads the rest of a cohort's parts, each of which has a handover if there is a CSR matrix.
  // Throws `CorruptChunkError` for a damaged CSR index, as `hand_over` does.
  HeldTiles(const Tiling& tiling, const Cohort& cohort, const CornerFinder& corners,
            const HeldTiles& residents, std::vector<Handover> handovers);

  // Completes the tiles. It is called for each cohort in turn, and only the first call counts.
  void hand_over();

  // A resident array is found in the `residents`, except for a CSR matrix's `indptr`.
  const HeldField& field(std::size_t part, std::size_t number) const {
    return fields_[part * dataset_.types.size() + number];
  }

 private:
  // The values or the indices of a CSR tile. Those before `own` come from the tile before it, and
  // those from `end` on are its overhang.
  struct Entries {
    const Array* array;
    Missing missing;
    DataType type;
    std::int64_t start, own, end, last;
    std::byte* data = nullptr;

    std::byte* at(std::int64_t entry) const { return data + (entry - start) * type.size(); }
  };

  struct CsrTile {
    std::size_t part, number;
    const Field* field;
    CsrRows rows;
    std::array<Entries, 2> entries;
  };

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
  CsrTile plan_entries(const Tile& tile, std::size_t part, std::size_t number) const;
  void queue_entries(const Entries& entries, std::int64_t from, std::int64_t to);
  void check_rows(const CsrTile& tile, bool are_own) const;

  const Tiling& tiling_;
  const Dataset& dataset_;
  Buffer<std::byte> boxes_;
  Buffer<std::byte> entries_;
  std::vector<HeldField> fields_;
  std::vector<BatchRead> reads_;
  std::vector<Handover> handovers_;
  std::vector<CsrTile> csr_tiles_;
};

}  // namespace blazarr::loader
