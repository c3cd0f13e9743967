#include "loader/held_tiles.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "loader/csr_checks.h"
#include "node/prepared_read.h"
#include "runtime/parallel.h"

namespace blazarr::loader {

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
  if (!reads_.empty()) read_batch(std::exchange(reads_, {}), Gaps::kSkip);
}

void HeldTiles::read_entries(const Cohort& cohort) {
  struct Run {
    const Field& field;
    const FieldType& type;
    HeldField& held;
    CsrRows rows;
  };
  std::vector<Run> runs;
  std::uint64_t bytes = 0;
  for (std::size_t number = 0; number < dataset_.types.size(); ++number) {
    const FieldType& type = dataset_.types[number];
    for (std::size_t i = 0; type.columns && i < cohort.parts.size(); ++i) {
      const Tile tile = tiling_.tile(cohort.parts[i].tile);
      const Item& item = dataset_.items[tile.item];
      HeldField& held = field_to_set(i, number);
      const CsrRows rows = {.first = tile.first[0], .count = tile.corners[0], .indptr = held.data};
      check_indptr(item.fields[number], rows);
      runs.push_back({item.fields[number], type, held, rows});
      bytes += rows.entries() * (type.value_type.size() + type.held_index_type.size());
    }
  }
  entries_ = Buffer<std::byte>(bytes);
  std::byte* next = entries_.data();
  for (const Run& run : runs) {
    const Field::Sparse& sparse = run.field.sparse.value();
    const std::int64_t count = run.rows.entries();
    const Selection wanted = {Slice{run.rows.start(0), run.rows.start(0) + count}};
    run.held.values = next;
    next =
        queue(sparse.values, wanted, {next, run.type.value_type, {count}}, sparse.missing_values);
    run.held.indices = next;
    next =
        queue(sparse.indices, wanted, {next, run.type.held_index_type, {count}}, run.field.missing);
  }
  finish_reads();
  parallel_for(std::ssize(runs), {}, [&](std::int64_t i, std::int64_t) {
    check_indices(runs[i].field, runs[i].type, runs[i].rows, runs[i].held.indices);
  });
}

}  // namespace blazarr::loader
