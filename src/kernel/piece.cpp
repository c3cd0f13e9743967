#include "kernel/piece.h"

#include <algorithm>

namespace blazarr {
namespace {

bool continues(const PieceAxis& outer, const PieceAxis& inner) {
  return !outer.is_listed() && !inner.is_listed() &&
         outer.chunk_stride == inner.count * inner.chunk_stride &&
         outer.user_stride == inner.count * inner.user_stride;
}

void visit_runs(std::span<const PieceAxis> axes, std::int64_t chunk, std::int64_t user,
                FunctionRef<void(std::int64_t, std::int64_t)> visit) {
  if (axes.empty()) {
    visit(chunk, user);
    return;
  }
  for (std::int64_t i = 0; i < axes[0].count; ++i) {
    visit_runs(axes.subspan(1), chunk + axes[0].in_chunk(i), user + axes[0].in_user(i), visit);
  }
}

}  // namespace

Piece Piece::element(std::size_t item_size) {
  Piece piece;
  piece.item_size = piece.run = static_cast<std::int64_t>(item_size);
  return piece;
}

void Piece::simplify() {
  std::ranges::sort(axes, std::greater(), &PieceAxis::chunk_stride);
  const auto sorted = axes;
  axes.clear();
  for (const PieceAxis& axis : sorted) {
    if (axis.count == 1) {
      chunk_offset += axis.in_chunk(0);
      user_offset += axis.in_user(0);
    } else if (!axes.empty() && continues(axes.back(), axis)) {
      axes.back() =
          PieceAxis::strided(axes.back().count * axis.count, axis.chunk_stride, axis.user_stride);
    } else {
      axes.push_back(axis);
    }
  }
  if (!axes.empty() && continues(axes.back(), PieceAxis::strided(run, 1, 1))) {
    run *= axes.back().count;
    axes.pop_back();
  }
}

std::int64_t Piece::bytes() const {
  std::int64_t total = run;
  for (const PieceAxis& axis : axes) total *= axis.count;
  return total;
}

ByteRange Piece::chunk_extent() const {
  std::int64_t first = chunk_offset;
  std::int64_t last = chunk_offset;
  for (const PieceAxis& axis : axes) {
    if (axis.is_listed()) {
      const auto [least, most] = std::ranges::minmax(std::span(axis.chunk_offsets, axis.count));
      first += least;
      last += most;
    } else {
      last += axis.in_chunk(axis.count - 1);
    }
  }
  return {.offset = static_cast<std::uint64_t>(first),
          .size = static_cast<std::uint64_t>(last - first + run)};
}

Piece Piece::part(std::int64_t index, std::int64_t parts) const {
  const auto boundary = [&](std::int64_t i) {
    return i * (max_parts() / parts) + std::min(i, max_parts() % parts);
  };
  const std::int64_t begin = boundary(index);
  const std::int64_t count = boundary(index + 1) - begin;
  Piece result = *this;
  if (axes.empty()) {
    result.chunk_offset += begin * item_size;
    result.user_offset += begin * item_size;
    result.run = count * item_size;
    return result;
  }
  PieceAxis& outer = result.axes[0];
  if (outer.is_listed()) {
    outer.chunk_offsets += begin;
    outer.user_offsets += begin;
  } else {
    result.chunk_offset += outer.in_chunk(begin);
    result.user_offset += outer.in_user(begin);
  }
  outer.count = count;
  result.simplify();
  return result;
}

void Piece::for_each_run(FunctionRef<void(std::int64_t, std::int64_t)> visit) const {
  visit_runs(axes, chunk_offset, user_offset, visit);
}

Dims dense_strides(DimsView shape, std::int64_t item_size, std::span<const std::size_t> order) {
  Dims strides(shape.size());
  std::int64_t stride = item_size;
  for (std::size_t i = shape.size(); i-- > 0;) {
    const std::size_t axis = order.empty() ? i : order[i];
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Piece box_piece(DimsView shape, DimsView chunk_strides, DimsView user_strides,
                std::size_t item_size) {
  Piece piece = Piece::element(item_size);
  for (std::size_t i = 0; i < shape.size(); ++i) {
    piece.axes.push_back(PieceAxis::strided(shape[i], chunk_strides[i], user_strides[i]));
  }
  piece.simplify();
  return piece;
}

}  // namespace blazarr
