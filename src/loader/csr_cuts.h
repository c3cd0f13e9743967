// Cuts an item that has CSR matrices into tiles by the true sizes of its rows, which may differ a
// lot.
#pragma once

#include "loader/dataset.h"

namespace blazarr::loader {

// Where a tile ends: the rows and the bytes up to there.
struct Cut {
  std::int64_t rows = 0;
  std::uint64_t bytes = 0;
};

struct CutSizes {
  // What each row takes besides its entries.
  std::uint64_t row_bytes;
  // A tile that has `enough` bytes ends at a multiple of `unit` rows, or without a unit, before a
  // row that reaches into another chunk of the first matrix's values. It never has more than
  // `most`.
  std::optional<std::int64_t> unit;
  std::uint64_t enough;
  std::uint64_t most;
};

// Reads and checks all of each `indptr`. The first cut is at row 0.
std::vector<Cut> cut_rows(const Dataset& dataset, const Item& item, const CutSizes& sizes);

}  // namespace blazarr::loader
