#include "gpu/loop_nest.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "gpu/kernel_jobs.h"

namespace blazarr::device {
namespace {

std::int64_t offset_on(const Piece& piece, Side side) {
  if (side == Side::kPacked) return 0;
  return side == Side::kChunk ? piece.chunk_offset : piece.user_offset;
}

LoopNest::Walk walk_on(const PieceAxis& axis, Side side, std::int64_t packed_stride) {
  if (side == Side::kPacked) return {.stride = packed_stride};
  const bool in_chunk = side == Side::kChunk;
  if (!axis.is_listed()) return {.stride = in_chunk ? axis.chunk_stride : axis.user_stride};
  const std::int64_t* const offsets = in_chunk ? axis.chunk_offsets : axis.user_offsets;
  return {.offsets = {offsets, offsets + axis.count}};
}

}  // namespace

LoopNest::LoopNest(const Piece& piece, Side from, Side to)
    : from_offset(offset_on(piece, from)), to_offset(offset_on(piece, to)), run(piece.run) {
  std::int64_t packed_stride = piece.bytes();
  levels.reserve(piece.axes.size());
  for (const PieceAxis& axis : piece.axes) {
    packed_stride /= axis.count;
    levels.push_back(
        {axis.count, walk_on(axis, from, packed_stride), walk_on(axis, to, packed_stride)});
  }
}

std::int64_t LoopNest::bytes() const {
  std::int64_t total = run;
  for (const Level& level : levels) total *= level.count;
  return total;
}

std::size_t table_bytes(const Piece& piece) {
  std::size_t bytes = sizeof(Job);
  for (const PieceAxis& axis : piece.axes) {
    bytes += sizeof(JobLoop) + (axis.is_listed() ? 2 * axis.count * sizeof(std::int64_t) : 0);
  }
  return bytes;
}

Piece with_packed_user(Piece piece, std::vector<std::vector<std::int64_t>>& lists) {
  std::int64_t stride = piece.bytes();
  piece.user_offset = 0;
  for (PieceAxis& axis : piece.axes) {
    axis.user_stride = stride /= axis.count;
    if (!axis.is_listed()) continue;
    std::vector<std::int64_t>& offsets = lists.emplace_back(axis.count);
    for (std::int64_t i = 0; i < axis.count; ++i) offsets[i] = i * stride;
    axis.user_offsets = offsets.data();
  }
  piece.simplify();
  return piece;
}

void for_each_part(const Piece& piece, std::size_t most, FunctionRef<void(const Piece&)> visit) {
  // Parts that are smaller than their tables would gain nothing.
  most = std::max(most, 8 * sizeof(Job));
  const auto wanted =
      static_cast<std::int64_t>(ceil_divide(piece.bytes() + table_bytes(piece), most));
  const std::int64_t parts = std::min(wanted, piece.max_parts());
  if (parts < 2) return visit(piece);
  for (std::int64_t i = 0; i < parts; ++i) for_each_part(piece.part(i, parts), most, visit);
}

}  // namespace blazarr::device
