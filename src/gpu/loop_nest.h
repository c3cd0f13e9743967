// Turns pieces into the loops that a GPU runs to copy them.
#pragma once

#include <vector>

#include "kernel/piece.h"

namespace blazarr::device {

// The layout at one end of a copy: a side of the piece, or the piece's runs packed end to end.
enum class Side : std::uint8_t { kChunk, kUser, kPacked };

// The loops of a piece, for a copy in one direction. It owns its lists of offsets.
struct LoopNest {
  // Where the iterations of a loop lie on one side: at `offsets`, or else a stride apart.
  struct Walk {
    std::int64_t stride = 0;
    std::vector<std::int64_t> offsets = {};
  };
  struct Level {
    std::int64_t count = 0;
    Walk from;
    Walk to;
  };

  LoopNest(const Piece& piece, Side from, Side to);

  std::int64_t bytes() const;

  std::vector<Level> levels;
  std::int64_t from_offset = 0;
  std::int64_t to_offset = 0;
  std::int64_t run = 0;
};

// Roughly the device memory that the piece takes in the kernel's table.
std::size_t table_bytes(const Piece& piece);

// Returns the piece with its user side packed. `lists` owns the new lists of offsets.
Piece with_packed_user(Piece piece, std::vector<std::vector<std::int64_t>>& lists);

// Cuts a piece into parts of at most `most` bytes, tables included, where that is possible. The
// parts are visited in packed order.
void for_each_part(const Piece& piece, std::size_t most, FunctionRef<void(const Piece&)> visit);

}  // namespace blazarr::device
