// A piece is the part of a selection that lies in one chunk. It is a nest of loops that pairs
// elements of the chunk with elements of the user's memory.
#pragma once

#include <span>

#include "base/function_ref.h"
#include "base/inline_vector.h"

namespace blazarr {

// One loop of the nest, which steps by strides or through lists. All distances are in bytes.
struct PieceAxis {
  std::int64_t count;
  // This stride is never negative. With lists, it only decides the order of the loops.
  std::int64_t chunk_stride;
  std::int64_t user_stride;
  const std::int64_t* chunk_offsets;
  const std::int64_t* user_offsets;

  static PieceAxis strided(std::int64_t count, std::int64_t chunk_stride,
                           std::int64_t user_stride) {
    return {count, chunk_stride, user_stride, nullptr, nullptr};
  }

  bool is_listed() const { return chunk_offsets != nullptr; }
  std::int64_t in_chunk(std::int64_t i) const {
    return is_listed() ? chunk_offsets[i] : i * chunk_stride;
  }
  std::int64_t in_user(std::int64_t i) const {
    return is_listed() ? user_offsets[i] : i * user_stride;
  }
};

struct Piece {
  // The loops, outermost first. None is empty. Besides the array's axes, there may be one that
  // repeats elements.
  InlineVector<PieceAxis, kMaxRank + 1> axes;
  std::int64_t chunk_offset = 0;
  std::int64_t user_offset = 0;
  std::int64_t item_size = 0;
  // The size in bytes of the innermost step, which is contiguous on both sides.
  std::int64_t run = 0;

  // How many of the chunk's bytes come before those that the offsets count from.
  std::int64_t skipped = 0;

  // A piece of one element, to which axes can be added.
  static Piece element(std::size_t item_size);

  // Orders the loops as the chunk is laid out, and merges them into as few as can be.
  void simplify();

  // Makes the offsets count from `bytes` further into the chunk.
  void skip(std::uint64_t bytes) {
    chunk_offset -= static_cast<std::int64_t>(bytes);
    skipped += static_cast<std::int64_t>(bytes);
  }

  bool is_contiguous() const { return axes.empty(); }
  std::int64_t bytes() const;
  // The range from the first byte that the piece touches in the chunk to the last.
  ByteRange chunk_extent() const;

  // How many parts `part` can make at most, by cutting the outermost loop.
  std::int64_t max_parts() const { return axes.empty() ? run / item_size : axes[0].count; }
  Piece part(std::int64_t index, std::int64_t parts) const;

  // Calls `visit(chunk_offset, user_offset)` for each run.
  void for_each_run(FunctionRef<void(std::int64_t, std::int64_t)> visit) const;
};

// The strides, in bytes, of an array without gaps. `order` lists the axes from the slowest, and is
// empty for C order.
Dims dense_strides(DimsView shape, std::int64_t item_size, std::span<const std::size_t> order = {});

// The simplified piece that covers a whole box. The box must not be empty.
Piece box_piece(DimsView shape, DimsView chunk_strides, DimsView user_strides,
                std::size_t item_size);

}  // namespace blazarr
