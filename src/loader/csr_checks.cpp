#include "loader/csr_checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "kernel/convert.h"
#include "node/array_state.h"

namespace blazarr::loader {
namespace {

// Names the chunk that holds an element of a CSR matrix's array.
[[noreturn]] void throw_damaged(const Array& array, std::int64_t element,
                                const std::string& cause) {
  const auto stored = state_of(array).stored();
  const std::int64_t object = stored->layout().objects[0].chunk_of(element);
  throw CorruptChunkError("the CSR matrix is damaged: " + cause, stored->store().name(),
                          stored->key({&object, 1}));
}

// Returns the position of the first such index, if there is one. Negative ones count as large.
template <class Unsigned>
std::optional<std::int64_t> find_index_above(const std::byte* indices, std::int64_t count,
                                             Unsigned last) {
  constexpr std::int64_t kBlock = 64;
  const auto is_bad = [&](std::int64_t i) {
    return load_le<Unsigned>(indices + i * sizeof(Unsigned)) > last;
  };
  std::int64_t first = 0;
  // A block of a fixed size, with no early exit, is vectorized.
  for (; first + kBlock <= count; first += kBlock) {
    Unsigned found = 0;
    for (std::int64_t i = 0; i < kBlock; ++i) found |= is_bad(first + i) ? 1 : 0;
    if (found != 0) break;
  }
  for (; first < count; ++first) {
    if (is_bad(first)) return first;
  }
  return std::nullopt;
}

// A chunk that is lost reads as zeros, and so as rows that have column 0 again and again.
template <class Unsigned>
void check_none_lost(const Array& array, const CsrRows& rows, const std::byte* indices) {
  const auto is_zero = [&](std::int64_t entry) {
    return load_le<Unsigned>(indices + (entry - rows.start(0)) * sizeof(Unsigned)) == 0;
  };
  for (std::int64_t row = 0; row < rows.count; ++row) {
    const std::int64_t begin = rows.start(row);
    const std::int64_t end = rows.start(row + 1);
    if (end - begin < 2) continue;
    for (const std::int64_t entry : {begin, end - 2}) {
      if (!is_zero(entry) || !is_zero(entry + 1)) continue;
      std::array<Unsigned, 2> pair = {};
      array.select({Slice{entry, entry + 2}})
          .read({pair.data(), array.dtype(), {2}}, {.missing = Missing::kRaise});
    }
  }
}

// A lost first chunk of `indptr` reads as empty rows, and then one that has all their entries. Rows
// may truly be empty, so the sign of a loss is that this row repeats a column.
void check_start_not_lost(const Field& field, const CsrRows& rows) {
  constexpr std::int64_t kMostEntries = 1 << 20;
  if (rows.start(0) != 0 || rows.entries() == 0) return;
  std::int64_t row = 0;
  while (rows.start(row + 1) == 0) ++row;
  const std::int64_t number = rows.first + row;
  if (number == 0) return;
  const auto wide = DataType::of<std::int64_t>();
  const std::int64_t count = std::min(rows.start(row + 1), kMostEntries);
  std::vector<std::int64_t> columns(count);
  const Array indices = field.sparse.value().indices.astype(wide);
  indices.select({Slice{0, count}}).read({columns.data(), wide, {count}});
  std::ranges::sort(columns);
  if (std::ranges::adjacent_find(columns) == columns.end()) return;
  std::int64_t start = 0;
  field.array.select({Slice{number, number + 1}})
      .read({&start, wide, {1}}, {.missing = Missing::kRaise});
}

}  // namespace

void check_indptr(const Field& field, const CsrRows& rows) {
  const Field::Sparse& sparse = field.sparse.value();
  for (std::int64_t row = 0, before = 0; row <= rows.count; ++row) {
    const std::int64_t number = rows.first + row;
    const std::int64_t start = rows.start(row);
    const std::int64_t least = number == sparse.rows ? sparse.count : before;
    const std::int64_t most = number == 0 ? 0 : sparse.count;
    if (start < least || start > most) {
      throw_damaged(
          field.array, number,
          fmt::format("indptr[{}] is {}, and must be from {} to {}", number, start, least, most));
    }
    before = start;
  }
  check_start_not_lost(field, rows);
}

void check_indices(const Field& field, const FieldType& type, const CsrRows& rows,
                   const std::byte* indices) {
  if (rows.entries() == 0) return;
  const Array& array = field.sparse.value().indices;
  const std::int64_t columns = type.columns.value();
  visit_unsigned(type.held_index_type.size(), [&]<class Unsigned>(Unsigned /*zero*/) {
    const bool is_signed = type.held_index_type.kind() == DataType::Kind::kInt;
    const std::uint64_t most = std::numeric_limits<Unsigned>::max() >> (is_signed ? 1 : 0);
    const auto last = static_cast<Unsigned>(std::min<std::uint64_t>(most, columns - 1));
    if (const std::optional bad =
            columns > 0 ? find_index_above(indices, rows.entries(), last) : 0) {
      const std::int64_t entry = rows.start(0) + *bad;
      throw_damaged(array, entry,
                    fmt::format("indices[{}] is not one of the {} columns", entry, columns));
    }
    check_none_lost<Unsigned>(array, rows, indices);
  });
}

}  // namespace blazarr::loader
