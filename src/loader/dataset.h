// A loader's sources and options, checked against each other.
#pragma once

#include "base/inline_vector.h"
#include "blazarr/loader.h"

namespace blazarr::loader {

// What all items have in common, of one field. A position is one index on each sampled axis.
struct FieldType {
  std::string name;
  // These describe the array on the sampled axes. For a CSR matrix, that is its `indptr`.
  DataType dtype;
  Shape trailing;
  std::uint64_t position_bytes = 0;
  // For a CSR matrix.
  std::optional<std::int64_t> columns = {};
  DataType value_type = {};
  // Indices are held in the first of these, and given out in the second.
  DataType held_index_type = {};
  DataType index_type = {};
  // Of a row, over all items.
  std::int64_t mean_entries = 0;
};

struct Field {
  struct Sparse {
    Array values;
    Array indices;
    std::int64_t rows;
    std::int64_t count;
    Missing missing_values;
  };

  Array array;
  Missing missing;
  std::optional<Sparse> sparse = {};
};

struct Item {
  // The lengths of the sampled axes, and how many corners lie along each.
  Shape lengths;
  Shape corners;
  std::vector<Field> fields;
};

struct Dataset {
  // Throws `ArgumentError`, `UnsupportedError` or `MetadataError`.
  Dataset(const std::vector<LoaderItem>& sources, LoaderOptions given);

  std::size_t rank() const { return window.size(); }

  LoaderOptions options;
  // A row is a window of one, and a crop's stride is one.
  Shape window;
  Shape stride;
  std::vector<FieldType> types;
  std::vector<Item> items;
  // Over all items. The two differ only for crops.
  std::int64_t corner_count = 0;
  std::int64_t sample_count = 0;
};

// The lengths of the array's largest chunk, on its first `rank` axes.
Shape chunk_of(const Array& array, std::size_t rank);

}  // namespace blazarr::loader
