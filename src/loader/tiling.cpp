#include "loader/tiling.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "base/text.h"
#include "loader/random.h"
#include "node/array_state.h"

namespace blazarr::loader {
namespace {

// While the chunks would be decoded more than `percent` of once, a tile may grow to `1 / tiles` of
// the buffer. Rows give up less of their mixing than windows, whose neighbours are much alike
// anyway.
struct Tradeoff {
  std::uint64_t percent;
  std::uint64_t tiles;
};
constexpr std::array<Tradeoff, 3> kForRows = {{{200, 1}, {150, 4}, {106, 32}}};
constexpr std::array<Tradeoff, 3> kForMatrices = {{{200, 1}, {150, 4}, {108, 16}}};
constexpr std::array<Tradeoff, 3> kForWindows = {{{150, 1}, {125, 2}, {106, 4}}};
constexpr std::array<Tradeoff, 3> kForStoredOrder = {{{125, 1}, {103, 2}, {101, 16}}};
// Each tile takes memory to describe, and time to skip.
constexpr std::uint64_t kMostTilesInBuffer = 1 << 16;
// Small chunks of a shard are fetched several at once, as long as the buffer still holds many
// tiles.
constexpr std::uint64_t kShardRequest = 256 * kKiB;
constexpr std::uint64_t kLeastShardTiles = 128;

// How an array is cut along the sampled axes.
struct Column {
  Shape chunk;
  std::uint64_t position_bytes;
  // False for the values of a CSR matrix, whose chunks end anywhere in a row.
  bool is_aligned = true;
  bool is_sharded = false;
};

Column dense_column(const Dataset& dataset, const Item& item, std::size_t field) {
  return {.chunk = chunk_of(item.fields[field].array, dataset.rank()),
          .position_bytes = dataset.types[field].position_bytes,
          .is_sharded = state_of(item.fields[field].array).stored()->is_sharded()};
}

std::vector<Column> columns_of(const Dataset& dataset, const Item& item,
                               const std::vector<bool>& is_left_out) {
  std::vector<Column> columns;
  for (std::size_t i = 0; i < item.fields.size(); ++i) {
    if (!is_left_out[i]) columns.push_back(dense_column(dataset, item, i));
    const std::optional<Field::Sparse>& sparse = item.fields[i].sparse;
    if (!sparse) continue;
    const std::int64_t rows = std::max<std::int64_t>(item.lengths[0], 1);
    const std::int64_t count = std::max<std::int64_t>(sparse->count, 1);
    for (const Array& array : {sparse->values, sparse->indices}) {
      const std::int64_t rows_in_chunk =
          share_of(rows, std::min(chunk_of(array, 1)[0], count), count);
      columns.push_back(
          {.chunk = {std::max<std::int64_t>(rows_in_chunk, 1)},
           .position_bytes = ceil_divide<std::uint64_t>(sparse->count * array.dtype().size(), rows),
           .is_aligned = false});
    }
  }
  return columns;
}

std::uint64_t position_bytes_of(std::span<const Column> columns) {
  std::uint64_t bytes = 0;
  for (const Column& column : columns) bytes = saturating_add(bytes, column.position_bytes);
  return bytes;
}

// The first of those with the most bytes. Tiles follow its chunks.
const Column& lead_of(std::span<const Column> columns) {
  return *std::ranges::max_element(columns, {}, &Column::position_bytes);
}

// Chooses the lengths of one item's tiles. All is in integers, so that every machine agrees.
class TileChooser {
 public:
  TileChooser(const Dataset& dataset, const Item& item, std::span<const Column> columns,
              std::uint64_t room, std::int64_t run)
      : dataset_(dataset),
        item_(item),
        columns_(columns),
        room_(room),
        run_(run),
        samples_(std::max<std::int64_t>(
            share_of(dataset.sample_count, product(item.corners), dataset.corner_count), 1)) {
    for (std::size_t axis = 0; axis < dataset.rank(); ++axis) {
      span_.push_back((item.corners[axis] - 1) * dataset.stride[axis] + 1);
      const std::int64_t chunk = std::min(lead_of(columns).chunk[axis], span_[axis]);
      unit_.push_back(ceil_divide(std::min(dataset.stride[axis], span_[axis]), chunk) * chunk);
    }
  }

  Shape choose() const {
    const std::uint64_t least = std::max(decoded_for_sample(), held(unit_));
    if (least > room_) {
      const Array& array = item_.fields[0].array;
      throw ArgumentError(
          fmt::format("the buffer of {} is too small: the chunks of one sample take {}",
                      format_size(dataset_.options.buffer),
                      format_size(least + dataset_.options.buffer - room_)),
          array.store()->name(), array.path());
    }
    Shape edges = unit_;
    // In stored order, a tile is a run of the corners' C order, and so grows along one axis.
    const std::optional axis =
        dataset_.options.shuffle ? std::nullopt : std::optional(make_run(edges));
    while (std::optional larger = grown(edges, axis)) edges = std::move(*larger);
    return edges;
  }

  std::uint64_t held(const Shape& edges) const {
    std::int64_t corners = 1;
    std::uint64_t box = 1;
    for (std::size_t axis = 0; axis < edges.size(); ++axis) {
      const std::int64_t along =
          std::min(ceil_divide(edges[axis], dataset_.stride[axis]), item_.corners[axis]);
      corners *= along;
      box *= (along - 1) * dataset_.stride[axis] + dataset_.window[axis];
    }
    // A tile gets at most two crops more than its share.
    const std::int64_t samples =
        dataset_.options.samples
            ? share_of(dataset_.sample_count, corners, dataset_.corner_count) + 2
            : corners;
    if (samples <= kMostReadsAtOnce)
      box = std::min(box, saturating_multiply(samples, product(dataset_.window)));
    return saturating_multiply(box, position_bytes_of(columns_));
  }

 private:
  std::size_t make_run(Shape& edges) const {
    edges = span_;
    for (std::size_t axis = 0;; ++axis) {
      edges[axis] = unit_[axis];
      if (axis + 1 == edges.size() || held(edges) <= room_) return axis;
      edges[axis] = std::min(dataset_.stride[axis], span_[axis]);
    }
  }

  std::optional<Shape> grown(const Shape& edges, std::optional<std::size_t> only_axis) const {
    const std::uint64_t limit = limit_for(edges);
    std::optional<Shape> best;
    for (std::size_t axis = 0; axis < edges.size(); ++axis) {
      const std::int64_t tiles = ceil_divide(span_[axis], edges[axis]);
      if (tiles == 1 || only_axis.value_or(axis) != axis) continue;
      Shape larger = edges;
      larger[axis] =
          ceil_divide(ceil_divide(span_[axis], share_of(tiles, 5, 6)), unit_[axis]) * unit_[axis];
      if (held(larger) <= limit && (!best || decoded(larger) <= decoded(*best))) best = larger;
    }
    return best;
  }

  // The most bytes that the tile may grow to.
  std::uint64_t limit_for(const Shape& edges) const {
    const LoaderOptions& options = dataset_.options;
    const auto& tradeoffs = !options.shuffle                                     ? kForStoredOrder
                            : !options.window.empty()                            ? kForWindows
                            : std::ranges::all_of(columns_, &Column::is_aligned) ? kForRows
                                                                                 : kForMatrices;
    for (const auto& [percent, tiles] : tradeoffs) {
      if (Wide{decoded(edges)} * 100 > Wide{decoded(span_)} * percent) return room_ / tiles;
    }
    std::int64_t tiles = 1;
    for (std::size_t axis = 0; axis < edges.size(); ++axis)
      tiles *= ceil_divide(span_[axis], edges[axis]);
    const bool are_too_many = tiles > samples_ || held(edges) < room_ / kMostTilesInBuffer;
    if (!are_too_many && lead_of(columns_).is_sharded)
      return std::min(kShardRequest, room_ / kLeastShardTiles);
    return are_too_many ? std::max(room_ / tradeoffs.back().tiles, held(edges)) : 0;
  }

  // About how many bytes an epoch decodes.
  std::uint64_t decoded(const Shape& edges) const {
    std::uint64_t total = 0;
    for (const Column& column : columns_) {
      std::uint64_t bytes = column.position_bytes;
      for (std::size_t axis = 0; axis < edges.size(); ++axis) {
        const std::int64_t cuts = ceil_divide(span_[axis], edges[axis]) - 1;
        const std::uint64_t again = saturating_multiply(column.is_aligned ? cuts : cuts / run_,
                                                        repeated(column, axis, edges[axis]));
        bytes = saturating_multiply(bytes, saturating_add(item_.lengths[axis], again));
      }
      total = saturating_add(total, bytes);
    }
    return std::min(total, saturating_multiply(samples_, decoded_for_sample()));
  }

  // The length that the tiles on both sides of a cut decode.
  std::int64_t repeated(const Column& column, std::size_t axis, std::int64_t edge) const {
    const std::int64_t chunk = std::min(column.chunk[axis], item_.lengths[axis]);
    const std::int64_t reach =
        std::max<std::int64_t>(dataset_.window[axis] - std::gcd(edge, dataset_.stride[axis]), 0);
    return column.is_aligned && edge % chunk == 0 ? ceil_divide(reach, chunk) * chunk
                                                  : reach + chunk;
  }

  // The bytes of the chunks of a sample that lies as badly as it can.
  std::uint64_t decoded_for_sample() const {
    std::uint64_t total = 0;
    for (const Column& column : columns_) {
      std::uint64_t bytes = column.position_bytes;
      for (std::size_t axis = 0; axis < span_.size(); ++axis) {
        const std::int64_t chunk = std::min(column.chunk[axis], item_.lengths[axis]);
        const std::int64_t end =
            chunk - std::gcd(chunk, dataset_.stride[axis]) + dataset_.window[axis];
        bytes = saturating_multiply(bytes,
                                    std::min(ceil_divide(end, chunk) * chunk, item_.lengths[axis]));
      }
      total = saturating_add(total, bytes);
    }
    return total;
  }

  const Dataset& dataset_;
  const Item& item_;
  std::span<const Column> columns_;
  std::uint64_t room_;
  // How many neighbouring tiles hand their overhangs on.
  std::int64_t run_;
  std::int64_t samples_;
  // Along each axis: the length in which corners lie, and the length that a tile's is a multiple
  // of.
  Shape span_;
  Shape unit_;
};

std::uint64_t add_to_hash(std::uint64_t hash, const auto& numbers) {
  for (const auto number : numbers)
    hash = mix(hash, static_cast<std::make_unsigned_t<std::decay_t<decltype(number)>>>(number));
  return mix(hash, std::size(numbers));
}

}  // namespace

Tiling::Tiling(const Dataset& dataset)
    : dataset_(dataset), is_resident_(dataset.types.size()), room_(dataset.options.buffer) {
  std::uint64_t data_bytes = 0;
  for (const FieldType& type : dataset.types) {
    fingerprint_ =
        add_to_hash(fingerprint_, type.name + type.dtype.name() + type.value_type.name());
    has_matrix_ = has_matrix_ || type.columns;
    fingerprint_ = mix(add_to_hash(fingerprint_, type.trailing), type.columns.value_or(-1));
  }
  for (const Item& item : dataset.items) {
    const std::vector columns = columns_of(dataset, item, is_resident_);
    data_bytes = saturating_add(
        data_bytes, saturating_multiply(product(item.lengths), position_bytes_of(columns)));
    fingerprint_ = add_to_hash(fingerprint_, item.lengths);
    for (const Column& column : columns)
      fingerprint_ = mix(add_to_hash(fingerprint_, column.chunk),
                         2 * column.position_bytes + (column.is_sharded ? 1 : 0));
  }
  fits_whole_ = dataset.options.shuffle && data_bytes <= room_;
  if (!fits_whole_) choose_residents();

  const auto passes = static_cast<std::int64_t>(
      std::clamp<std::uint64_t>(data_bytes / std::max<std::uint64_t>(room_, 1), 1, kTilesInRun));
  std::uint64_t all_tiles_bytes = 0;
  for (const Item& item : dataset.items) {
    checkpoint();
    all_tiles_bytes = saturating_add(all_tiles_bytes, add_tiles(item, passes));
  }
  if (all_tiles_bytes == 0) return;
  const Wide held = Wide{room_} * count() / all_tiles_bytes;
  tiles_in_room_ = static_cast<std::int64_t>(std::clamp<Wide>(held, 1, count()));
}

std::uint64_t Tiling::add_tiles(const Item& item, std::int64_t passes) {
  const std::vector columns = columns_of(dataset_, item, is_resident_);
  position_bytes_.push_back(position_bytes_of(columns));
  Shape& edges = edges_.emplace_back(item.lengths);
  std::vector<Cut>& cuts = cuts_.emplace_back();
  std::int64_t& end = ends_.emplace_back(ends_.empty() ? 0 : ends_.back());
  if (product(item.corners) == 0) return 0;
  if (fits_whole_) {
    ++end;
    return 0;
  }
  const TileChooser chooser(dataset_, item, columns, room_, passes);
  edges = chooser.choose();
  const std::uint64_t held = chooser.held(edges);
  if (!std::ranges::all_of(columns, &Column::is_aligned)) {
    std::uint64_t row_bytes = 0;
    for (const Column& column : columns) row_bytes += column.is_aligned ? column.position_bytes : 0;
    const Column& lead = lead_of(columns);
    const std::uint64_t most = std::min(room_, saturating_multiply(held, 2));
    const std::uint64_t spare = lead.chunk[0] * position_bytes_.back() / 2;
    cuts = cut_rows(dataset_, item,
                    lead.is_aligned ? CutSizes{row_bytes, lead.chunk[0], held - held / 4, most}
                                    : CutSizes{row_bytes, std::nullopt,
                                               held - std::min(held / 2, spare), most});
    for (const Cut& cut : cuts) fingerprint_ = mix(fingerprint_, cut.rows);
    end += std::ssize(cuts) - 1;
    return cuts.back().bytes;
  }
  std::int64_t tiles = 1;
  for (std::size_t axis = 0; axis < edges.size(); ++axis) {
    tiles *= (item.corners[axis] - 1) * dataset_.stride[axis] / edges[axis] + 1;
  }
  end += tiles;
  return saturating_multiply(tiles, held);
}

// Labels are often in a few long chunks, which each tile would decode again.
void Tiling::choose_residents() {
  constexpr std::uint64_t kShareOfBuffer = 8;
  std::vector<std::uint64_t> bytes(is_resident_.size());
  std::vector<bool> is_misaligned(is_resident_.size());
  for (const Item& item : dataset_.items) {
    const Shape lead = lead_of(columns_of(dataset_, item, is_resident_)).chunk;
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      const Column own = dense_column(dataset_, item, i);
      bytes[i] =
          saturating_add(bytes[i], saturating_multiply(product(item.lengths), own.position_bytes));
      const auto divides = [](std::int64_t part, std::int64_t whole) { return whole % part == 0; };
      if (item.fields[i].sparse || !std::ranges::equal(own.chunk, lead, divides))
        is_misaligned[i] = true;
    }
  }
  const std::uint64_t least_room = room_ - room_ / kShareOfBuffer;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    // Tiles need some array to follow.
    const bool is_last = !dataset_.types[i].columns && std::ranges::count(is_resident_, false) == 1;
    if (!is_misaligned[i] || is_last || bytes[i] > room_ - least_room) continue;
    is_resident_[i] = true;
    room_ -= bytes[i];
  }
}

Tile Tiling::tile(std::int64_t number) const {
  const std::int64_t item = std::ranges::upper_bound(ends_, number) - ends_.begin();
  if (item > 0) number -= ends_[item - 1];
  Tile tile = whole_item(item);
  if (const std::vector<Cut>& cuts = cuts_[item]; !cuts.empty()) {
    tile.first[0] = cuts[number].rows;
    tile.corners[0] = cuts[number + 1].rows - tile.first[0];
    return tile;
  }
  for (std::size_t axis = dataset_.rank(); axis-- > 0;) {
    const std::int64_t edge = edges_[item][axis];
    const std::int64_t stride = dataset_.stride[axis];
    const std::int64_t tiles = (tile.corners[axis] - 1) * stride / edge + 1;
    const std::int64_t start = number % tiles * edge;
    number /= tiles;
    tile.first[axis] = ceil_divide(start, stride);
    tile.corners[axis] =
        std::min(ceil_divide(start + edge, stride), tile.corners[axis]) - tile.first[axis];
  }
  return tile;
}

Tile Tiling::whole_item(std::int64_t item) const {
  return {
      .item = item, .first = Dims(dataset_.rank()), .corners = Dims(dataset_.items[item].corners)};
}

Dims Tiling::extent(const Tile& tile) const {
  Dims lengths = tile.corners;
  for (std::size_t axis = 0; axis < lengths.size(); ++axis) {
    lengths[axis] = (lengths[axis] - 1) * dataset_.stride[axis] + dataset_.window[axis];
  }
  return lengths;
}

bool Tiling::is_scattered(const Tile& tile, std::int64_t samples) const {
  // Rows are always read as a run, though a rank may want only some of them.
  return !dataset_.options.window.empty() && samples <= kMostReadsAtOnce &&
         std::cmp_less(saturating_multiply(samples, product(dataset_.window)),
                       product(extent(tile)));
}

std::uint64_t Tiling::bytes(const Tile& tile, std::int64_t samples) const {
  if (const std::vector<Cut>& cuts = cuts_[tile.item]; !cuts.empty()) {
    const auto start = std::ranges::lower_bound(cuts, tile.first[0], {}, &Cut::rows);
    return std::next(start)->bytes - start->bytes;
  }
  const std::int64_t positions =
      is_scattered(tile, samples) ? samples * product(dataset_.window) : product(extent(tile));
  return saturating_multiply(positions, position_bytes_[tile.item]);
}

}  // namespace blazarr::loader
