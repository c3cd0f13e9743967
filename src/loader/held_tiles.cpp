#include "loader/held_tiles.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "kernel/convert.h"
#include "node/array_state.h"
#include "runtime/parallel.h"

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

// A chunk of `indptr` that is lost reads as zeros, which would pass for empty rows.
void check_empty_up_to(const Field& field, std::int64_t end) {
  constexpr std::int64_t kStep = 1 << 20;
  for (; end > 0; end -= kStep) {
    const Region region = field.array.select({Slice{std::max<std::int64_t>(end - kStep, 0), end}});
    std::vector<std::int64_t> starts(region.size());
    region.read({.data = starts.data(), .dtype = region.dtype(), .shape = region.shape()});
    if (std::ranges::count(starts, 0) == std::ssize(starts)) continue;
    throw_damaged(field.array, end, fmt::format("indptr goes back to 0 before row {}", end));
  }
}

void check_row_starts(const Field& field, const HeldField& held, std::int64_t first,
                      std::int64_t rows, std::int64_t all_rows) {
  const std::int64_t count = field.sparse.value().count;
  for (std::int64_t row = 0, before = 0; row <= rows; ++row) {
    const std::int64_t start = row_start(held, row);
    const std::int64_t least = first + row == all_rows ? count : before;
    const std::int64_t most = first + row == 0 ? 0 : count;
    if (start < least || start > most) {
      throw_damaged(field.array, first + row,
                    fmt::format("indptr[{}] is {}, and must be from {} to {}", first + row, start,
                                least, most));
    }
    before = start;
  }
  if (row_start(held, 0) == 0) check_empty_up_to(field, first);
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

}  // namespace

HeldTiles::HeldTiles(const Tiling& tiling)
    : tiling_(tiling),
      dataset_(tiling.dataset()),
      fields_(dataset_.items.size() * dataset_.types.size()) {
  const auto for_each_resident = [&](const auto& visit) {
    for (std::size_t field = 0; field < dataset_.types.size(); ++field) {
      for (std::int64_t item = 0; tiling.is_resident(field) && item < std::ssize(dataset_.items);
           ++item) {
        if (product(dataset_.items[item].corners) > 0)
          visit(item, field, tiling.extent(tiling.whole_item(item)));
      }
    }
  };
  std::uint64_t bytes = 0;
  for_each_resident([&](std::int64_t, std::size_t field, DimsView lengths) {
    bytes += bytes_of(field, lengths);
  });
  boxes_ = Buffer<std::byte>(bytes);
  std::byte* next = boxes_.data();
  for_each_resident([&](std::int64_t item, std::size_t field, DimsView lengths) {
    field_to_set(item, field).data = next;
    next = read_box(item, field, Dims(dataset_.rank()), lengths, next);
  });
  finish_reads();
}

HeldTiles::HeldTiles(const Tiling& tiling, const Cohort& cohort, const CornerFinder& corners,
                     const HeldTiles& residents)
    : tiling_(tiling),
      dataset_(tiling.dataset()),
      fields_(cohort.parts.size() * dataset_.types.size()) {
  std::uint64_t bytes = 0;
  for (const TilePart& part : cohort.parts) {
    const Tile tile = tiling.tile(part.tile);
    for (std::size_t field = 0; field < dataset_.types.size(); ++field) {
      if (tiling.is_resident(field)) continue;
      bytes += tiling.is_scattered(tile, part.count) ? part.count * bytes_of(field, dataset_.window)
                                                     : bytes_of(field, tiling.extent(tile));
    }
  }
  boxes_ = Buffer<std::byte>(bytes);
  std::byte* next = boxes_.data();
  for (std::size_t i = 0; i < cohort.parts.size(); ++i) {
    const TilePart& part = cohort.parts[i];
    const Tile tile = tiling.tile(part.tile);
    Dims start = tile.first;
    std::ranges::transform(start, dataset_.stride, start.begin(), std::multiplies());
    for (std::size_t field = 0; field < dataset_.types.size(); ++field) {
      field_to_set(i, field).data = next;
      if (tiling.is_resident(field)) {
        const bool is_sparse = dataset_.types[field].columns.has_value();
        field_to_set(i, field).data =
            is_sparse ? residents.field(tile.item, field).data + start[0] * sizeof(std::int64_t)
                      : nullptr;
      } else if (tiling.is_scattered(tile, part.count)) {
        for (std::int64_t sample = 0; sample < part.count; ++sample) {
          next =
              read_box(tile.item, field, corners.corner(part, tile, sample), dataset_.window, next);
        }
      } else {
        next = read_box(tile.item, field, start, tiling.extent(tile), next);
      }
    }
  }
  finish_reads();
  read_entries(cohort);
}

std::uint64_t HeldTiles::bytes_of(std::size_t field, DimsView lengths) const {
  const FieldType& type = dataset_.types[field];
  return (product(lengths) + (type.columns ? 1 : 0)) * type.position_bytes;
}

std::byte* HeldTiles::read_box(std::int64_t item, std::size_t field, DimsView corner,
                               DimsView lengths, std::byte* to) {
  const FieldType& type = dataset_.types[field];
  View out = {.data = to, .dtype = type.dtype, .shape = {lengths.begin(), lengths.end()}};
  if (type.columns) ++out.shape[0];
  Selection box;
  for (std::size_t axis = 0; axis < corner.size(); ++axis) {
    box.indices.emplace_back(Slice{corner[axis], corner[axis] + out.shape[axis]});
  }
  out.shape.insert(out.shape.end(), type.trailing.begin(), type.trailing.end());
  const Field& source = dataset_.items[item].fields[field];
  return queue(source.array, std::move(box), std::move(out), source.missing);
}

std::byte* HeldTiles::queue(const Array& array, Selection selection, View out, Missing missing) {
  std::byte* const end = static_cast<std::byte*>(out.data) + product(out.shape) * out.dtype.size();
  reads_.push_back({.array = array,
                    .selection = std::move(selection),
                    .out = std::move(out),
                    .missing = missing});
  if (std::ssize(reads_) == kMostReadsAtOnce) finish_reads();
  return end;
}

void HeldTiles::finish_reads() {
  if (!reads_.empty()) read_batch(std::exchange(reads_, {}));
}

void HeldTiles::read_entries(const Cohort& cohort) {
  struct Run {
    const Field& field;
    const FieldType& type;
    HeldField& held;
    std::int64_t first;
    std::int64_t count;
  };
  std::vector<Run> runs;
  std::uint64_t bytes = 0;
  for (std::size_t number = 0; number < dataset_.types.size(); ++number) {
    const FieldType& type = dataset_.types[number];
    for (std::size_t i = 0; type.columns && i < cohort.parts.size(); ++i) {
      const Tile tile = tiling_.tile(cohort.parts[i].tile);
      const Item& item = dataset_.items[tile.item];
      HeldField& held = field_to_set(i, number);
      check_row_starts(item.fields[number], held, tile.first[0], tile.corners[0], item.lengths[0]);
      const std::int64_t first = row_start(held, 0);
      runs.push_back(
          {item.fields[number], type, held, first, row_start(held, tile.corners[0]) - first});
      bytes += runs.back().count * (type.value_type.size() + type.held_index_type.size());
    }
  }
  entries_ = Buffer<std::byte>(bytes);
  std::byte* next = entries_.data();
  for (const Run& run : runs) {
    const Field::Sparse& sparse = run.field.sparse.value();
    const Selection wanted = {Slice{run.first, run.first + run.count}};
    run.held.values = next;
    next =
        queue(sparse.values, wanted, {next, run.type.value_type, {run.count}}, run.field.missing);
    run.held.indices = next;
    next = queue(sparse.indices, wanted, {next, run.type.held_index_type, {run.count}},
                 run.field.missing);
  }
  finish_reads();
  parallel_for(std::ssize(runs), {}, [&](std::int64_t i, std::int64_t) {
    const Run& run = runs[i];
    const std::int64_t columns = run.type.columns.value();
    const DataType& type = run.type.held_index_type;
    const std::optional bad = visit_unsigned(type.size(), [&]<class Unsigned>(Unsigned /*zero*/) {
      const Unsigned most =
          std::numeric_limits<Unsigned>::max() >> (type.kind() == DataType::Kind::kInt ? 1 : 0);
      if (columns == 0) return run.count > 0 ? std::optional<std::int64_t>(0) : std::nullopt;
      return find_index_above(run.held.indices, run.count,
                              static_cast<Unsigned>(std::min<std::uint64_t>(most, columns - 1)));
    });
    if (bad) {
      throw_damaged(
          run.field.sparse.value().indices, run.first + *bad,
          fmt::format("indices[{}] is not one of the {} columns", run.first + *bad, columns));
    }
  });
}

}  // namespace blazarr::loader
