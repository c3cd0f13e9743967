// Chooses the chunks and shards of an array's copy.
#include <fmt/format.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "base/text.h"
#include "node/create/new_array.h"
#include "plan/box.h"
#include "tools/copy/target_metadata.h"

namespace blazarr {
namespace {

bool has_name(const DimensionNames& axes, const std::string& name) {
  return std::ranges::find(axes, std::optional(name)) != axes.end();
}

bool fits(const std::optional<Edges>& edges, const DimensionNames& axes) {
  if (!edges) return false;
  if (!edges->names.empty()) {
    return std::ranges::any_of(edges->names,
                               [&](const auto& name) { return has_name(axes, name); });
  }
  return edges->every_axis || edges->lengths.empty() || edges->lengths.size() == axes.size();
}

std::optional<std::int64_t> length_for(const Edges& edges, const DimensionNames& axes,
                                       std::size_t axis) {
  if (edges.names.empty()) return edges.lengths[edges.every_axis ? 0 : axis];
  for (std::size_t i = 0; i < edges.names.size(); ++i) {
    if (axes[axis] == edges.names[i]) return edges.lengths[i];
  }
  return {};
}

// Keeps the old shards if they hold whole chunks, and else chooses others of about their size.
Shape shards_like(const Shape& old, const Shape& chunks, const Shape& shape) {
  if (std::ranges::equal(old, chunks, [](auto shard, auto chunk) { return shard % chunk == 0; })) {
    return old;
  }
  const std::int64_t chunks_per_shard = product(old) / checked_product(chunks).value_or(INT64_MAX);
  const Dims counts = slab_within(cell_counts(regular_grid(chunks), shape), chunks_per_shard);
  Shape shards = chunks;
  std::ranges::transform(shards, counts, shards.begin(), std::multiplies());
  return shards;
}

}  // namespace

Shape apply_edges(const Edges& edges, const DimensionNames& axes, const Shape& shape,
                  const Shape& unit, Shape result) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::optional<std::int64_t> length = length_for(edges, axes, axis);
    if (!length) continue;
    const std::int64_t whole = std::max<std::int64_t>(ceil_divide(shape[axis], unit[axis]), 1);
    result[axis] = length == Edges::kWholeAxis ? whole * unit[axis] : *length;
  }
  return result;
}

void check_edges(const Edges& edges, std::string_view option,
                 std::span<const DimensionNames> arrays) {
  const std::size_t expected = edges.every_axis ? 1 : edges.names.size();
  if ((expected != 0 && edges.lengths.size() != expected) ||
      (edges.every_axis && !edges.names.empty())) {
    throw ArgumentError(fmt::format("{}: give one length for each name, or one for all", option));
  }
  for (const std::int64_t length : edges.lengths) {
    if (length > 0 || length == Edges::kWholeAxis) continue;
    throw ArgumentError(
        fmt::format("{}: a length is positive, or -1 for the whole axis, not {}", option, length));
  }
  for (const std::string& name : edges.names) {
    if (std::ranges::any_of(arrays,
                            [&](const DimensionNames& axes) { return has_name(axes, name); }))
      continue;
    throw ArgumentError(fmt::format("{}: no array has a dimension named '{}'", option, name));
  }
  if (edges.lengths.empty() ||
      std::ranges::any_of(arrays, [&](const DimensionNames& axes) { return fits(edges, axes); })) {
    return;
  }
  throw ArgumentError(fmt::format(
      "{}: {} has {} lengths, and {}", option, format_shape(edges.lengths), edges.lengths.size(),
      arrays.size() == 1 ? fmt::format("the array has {} axes", arrays[0].size())
                         : "no array has that many axes"));
}

void choose_grid(const SourceArray& from, const CopyOptions& options, int zarr_format,
                 ArrayOptions& target) {
  const StoredArray& source = from.array;
  const DimensionNames axes = from.axes();
  const Layout& layout = source.layout();
  const Shape& shape = layout.shape;
  const bool rechunk = fits(options.chunks, axes);
  const bool reshard = fits(options.shards, axes);
  const bool sharded = reshard ? !options.shards->lengths.empty() && !axes.empty()
                               : source.is_sharded() && zarr_format == 3;
  Shape chunks = max_edges(layout.chunks);
  if (!is_regular(layout.objects) && zarr_format == 3 && !rechunk &&
      (!reshard || (!sharded && !source.is_sharded()))) {
    target.chunk_grid = *from.documents.document.find("chunk_grid");
    if (sharded) target.chunks = chunks;
    return;
  }
  if (rechunk && options.chunks->lengths.empty()) {
    chunks = guess_chunks(shape, from.array.dtype().size(), sharded ? kMiB : 64 * kMiB);
  } else if (rechunk) {
    chunks = apply_edges(*options.chunks, axes, shape, Shape(axes.size(), 1), chunks);
  }
  target.chunks = chunks;
  if (!sharded) return;
  target.shards =
      source.is_sharded() ? shards_like(max_edges(layout.objects), chunks, shape) : chunks;
  if (reshard) target.shards = apply_edges(*options.shards, axes, shape, chunks, *target.shards);
  // Guessed chunks must divide the shards, so `new_array_document` is left to guess them.
  if (reshard && rechunk && options.chunks->lengths.empty()) target.chunks.reset();
}

}  // namespace blazarr
