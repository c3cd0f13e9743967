// Pieces, as a GPU moves them.
#pragma once

#include <vector>

#include "kernel/piece.h"

namespace blazarr::device {

// How one end of a move is laid out: as a side of the piece, or with the piece's runs end to end.
enum class Side : std::uint8_t { kChunk, kUser, kPacked };

// The loops of a piece, in the direction of one move. It owns its lists.
struct Nest {
  struct Walk {
    std::int64_t stride = 0;
    std::vector<std::int64_t> offsets = {};
  };
  struct Level {
    std::int64_t count = 0;
    Walk from;
    Walk to;
  };

  Nest(const Piece& piece, Side from, Side to);

  std::int64_t bytes() const;

  std::vector<Level> levels;
  std::int64_t from_offset = 0;
  std::int64_t to_offset = 0;
  std::int64_t run = 0;
};

// About the device memory that describing a piece to the kernel takes.
std::size_t table_bytes(const Piece& piece);

// The piece with packed memory in place of the user's. `lists` holds its new lists.
Piece with_packed_user(Piece piece, std::vector<std::vector<std::int64_t>>& lists);

// Cuts a piece into parts that, with their tables, take `most` bytes if they can. They come in the
// order in which they are packed.
void for_each_part(const Piece& piece, std::size_t most, FunctionRef<void(const Piece&)> visit);

}  // namespace blazarr::device
