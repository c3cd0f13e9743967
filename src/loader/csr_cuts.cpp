#include "loader/csr_cuts.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "loader/csr_checks.h"

namespace blazarr::loader {
namespace {

// Adds the bytes of each row's entries. Returns where each row starts, and where the last ends.
std::vector<std::int64_t> add_entry_bytes(const Field& field, const FieldType& type,
                                          std::int64_t first, std::span<std::uint64_t> bytes) {
  const std::int64_t count = std::ssize(bytes);
  std::vector<std::int64_t> starts(count + 1);
  field.array.select({Slice{first, first + count + 1}})
      .read({starts.data(), type.dtype, {count + 1}}, {.missing = field.missing});
  check_indptr(field, {first, count, std::as_bytes(std::span(starts)).data()});
  const std::size_t entry_size = type.value_type.size() + type.held_index_type.size();
  for (std::int64_t row = 0; row < count; ++row)
    bytes[row] += (starts[row + 1] - starts[row]) * entry_size;
  return starts;
}

}  // namespace

std::vector<Cut> cut_rows(const Dataset& dataset, const Item& item, const CutSizes& sizes) {
  constexpr std::int64_t kRowsAtOnce = 1 << 18;
  std::vector<Cut> cuts(1);
  Cut end;
  while (end.rows < item.lengths[0]) {
    std::vector<std::uint64_t> rows(std::min(kRowsAtOnce, item.lengths[0] - end.rows),
                                    sizes.row_bytes);
    std::vector<std::int64_t> starts;
    std::int64_t chunk = 1;
    for (std::size_t i = item.fields.size(); i-- > 0;) {
      const std::optional<Field::Sparse>& sparse = item.fields[i].sparse;
      if (!sparse) continue;
      starts = add_entry_bytes(item.fields[i], dataset.types[i], end.rows, rows);
      chunk = chunk_of(sparse->values, 1)[0];
    }
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::uint64_t row = rows[i];
      const std::uint64_t held = end.bytes - cuts.back().bytes;
      const bool is_edge = sizes.unit
                               ? end.rows % *sizes.unit == 0
                               : ceil_divide(starts[i], chunk) < ceil_divide(starts[i + 1], chunk);
      const bool is_full = (held >= sizes.enough && is_edge) || held + row > sizes.most;
      if (is_full && end.rows > cuts.back().rows) cuts.push_back(end);
      end = {end.rows + 1, end.bytes + row};
    }
  }
  cuts.push_back(end);
  return cuts;
}

}  // namespace blazarr::loader
