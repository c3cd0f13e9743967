#include "loader/held_tiles.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/bytes.h"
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
                     const HeldTiles& residents, std::vector<Handover> handovers)
    : tiling_(tiling),
      dataset_(tiling.dataset()),
      fields_(cohort.parts.size() * dataset_.types.size()),
      handovers_(std::move(handovers)) {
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

auto HeldTiles::plan_entries(const Tile& tile, std::size_t part, std::size_t number) const
    -> CsrTile {
  const Field& source = dataset_.items[tile.item].fields[number];
  const Field::Sparse& sparse = source.sparse.value();
  const CsrRows rows = {tile.first[0], tile.corners[0], field(part, number).data};
  check_indptr(source, rows);
  const auto plan = [&](const Array& array, Missing missing, const DataType& type) {
    const std::int64_t chunk = chunk_of(array, 1)[0];
    const auto with_overhang = [&](std::int64_t end) {
      const std::int64_t rest = (chunk - end % chunk) % chunk;
      return rest <= chunk / 8 ? std::min(end + rest, sparse.count) : end;
    };
    const std::int64_t start = rows.start(0);
    const std::int64_t end = start + rows.entries();
    const std::int64_t own = handovers_[part].taken ? with_overhang(start) : start;
    return Entries{&array, missing, type, start, own, end, with_overhang(end)};
  };
  const FieldType& type = dataset_.types[number];
  return {part,
          number,
          &source,
          rows,
          {plan(sparse.values, sparse.missing_values, type.value_type),
           plan(sparse.indices, source.missing, type.held_index_type)}};
}

void HeldTiles::queue_entries(const Entries& entries, std::int64_t from, std::int64_t to) {
  queue(*entries.array, {Slice{from, to}}, {entries.at(from), entries.type, {to - from}},
        entries.missing);
}

void HeldTiles::read_entries(const Cohort& cohort) {
  const auto bytes_of = [](const Entries& list) {
    return (list.last - list.start) * list.type.size();
  };
  std::uint64_t bytes = 0;
  for (std::size_t i = 0; i < cohort.parts.size(); ++i) {
    for (std::size_t number = 0; number < dataset_.types.size(); ++number) {
      if (!dataset_.types[number].columns) continue;
      csr_tiles_.push_back(plan_entries(tiling_.tile(cohort.parts[i].tile), i, number));
      for (const Entries& list : csr_tiles_.back().entries) bytes += bytes_of(list);
    }
  }
  entries_ = Buffer<std::byte>(bytes);
  std::byte* next = entries_.data();
  for (CsrTile& tile : csr_tiles_) {
    for (Entries& list : tile.entries) {
      list.data = std::exchange(next, next + bytes_of(list));
      queue_entries(list, list.own, list.last);
    }
    field_to_set(tile.part, tile.number).values = tile.entries[0].data;
    field_to_set(tile.part, tile.number).indices = tile.entries[1].data;
  }
  finish_reads();
  parallel_for(std::ssize(csr_tiles_), {},
               [&](std::int64_t i, std::int64_t) { check_rows(csr_tiles_[i], true); });
}

// Checks the rows that this tile has read all by itself, or else those before them.
void HeldTiles::check_rows(const CsrTile& tile, bool are_own) const {
  const Entries& indices = tile.entries[1];
  CsrRows rows = tile.rows;
  std::int64_t shared = 0;
  while (shared < rows.count && rows.start(shared) < indices.own) ++shared;
  rows = are_own ? CsrRows{rows.first + shared, rows.count - shared,
                           rows.indptr + shared * sizeof(std::int64_t)}
                 : CsrRows{rows.first, shared, rows.indptr};
  check_indices(*tile.field, dataset_.types[tile.number], rows, indices.at(rows.start(0)));
}

void HeldTiles::hand_over() {
  for (const CsrTile& tile : std::exchange(csr_tiles_, {})) {
    const Handover& handover = handovers_[tile.part];
    for (std::size_t i = 0; i < tile.entries.size(); ++i) {
      const Entries& list = tile.entries[i];
      if (list.own > list.start) {
        // The two tiles disagree only if `indptr` was changed between their reads.
        const Overhang& taken = (*handover.taken)[tile.number][i];
        if (taken.start == list.start) {
          copy_bytes(taken.bytes, list.data);
        } else {
          queue_entries(list, list.start, list.own);
          finish_reads();
        }
      }
      (*handover.given)[tile.number][i] = {list.end, {list.at(list.end), list.at(list.last)}};
    }
    check_rows(tile, false);
  }
  handovers_.clear();
}

}  // namespace blazarr::loader
