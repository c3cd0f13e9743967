// The header of NumPy's `.npy` files, after which come the elements with no gaps.
#pragma once

#include "blazarr/data_type.h"
#include "blazarr/store.h"

namespace blazarr {

struct NpyHeader {
  DataType dtype;
  Shape shape;
  bool fortran_order = false;
  // The header's size in bytes, which is where the elements start.
  std::uint64_t size = 0;

  std::uint64_t file_size() const;
};

// Throws `MetadataError`, also if the file is too short for its shape, or `UnsupportedError`.
NpyHeader read_npy_header(const Snapshot& file);

// The header for C order. Throws `UnsupportedError` for a type that NumPy's files cannot hold.
std::string npy_header_bytes(const DataType& dtype, const Shape& shape);

}  // namespace blazarr
