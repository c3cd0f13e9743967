// Notices damage to a CSR matrix that its chunks' own checks cannot.
#pragma once

#include "base/bytes.h"
#include "loader/dataset.h"

namespace blazarr::loader {

// Some rows of a CSR matrix, in memory.
struct CsrRows {
  std::int64_t first;
  std::int64_t count;
  // One int64 more than there are rows.
  const std::byte* indptr;

  std::int64_t start(std::int64_t row) const {
    return load_le<std::int64_t>(indptr + row * sizeof(std::int64_t));
  }
  std::int64_t entries() const { return start(count) - start(0); }
};

// These throw `CorruptChunkError` or `ChunkNotFoundError`, which name the chunk.
void check_indptr(const Field& field, const CsrRows& rows);
// `indices` are those of the rows.
void check_indices(const Field& field, const FieldType& type, const CsrRows& rows,
                   const std::byte* indices);

}  // namespace blazarr::loader
