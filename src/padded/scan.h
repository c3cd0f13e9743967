// What a padded reader learns of its items before it reads any.
#pragma once

#include "padded/item_source.h"

namespace blazarr {

using Failures = std::map<std::int64_t, std::exception_ptr>;

struct ItemScan {
  // Each field at its padded shape, in native byte order. Its size in bytes fits an int64.
  std::vector<Structure> fields;
  std::uint64_t total_bytes = 0;
  // The failures that the options list, and the failed probes.
  Failures known_failures;
};

ItemScan scan_items(const ItemSource& source, const PaddedOptions& options);

// Throws `MisfitError` unless an item's field has the type and rank of the reader's.
void check_agreement(std::int64_t index, const Structure& field, const DataType& dtype,
                     const Shape& shape);

// Counts a negative index from the end. Throws `IndexError`.
std::int64_t checked_index(std::int64_t index, std::int64_t count);

}  // namespace blazarr
