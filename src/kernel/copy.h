// Moves the elements of a piece. Large pieces are spread over the pool.
#pragma once

#include <type_traits>

#include "kernel/piece.h"

namespace blazarr {

// Calls `visit` with the size, as a constant if it is a number's. Copying so many bytes is then one
// instruction.
template <class Visit>
void with_constant_size(std::size_t size, Visit visit) {
  if (size == 1) return visit(std::integral_constant<std::size_t, 1>());
  if (size == 2) return visit(std::integral_constant<std::size_t, 2>());
  if (size == 4) return visit(std::integral_constant<std::size_t, 4>());
  if (size == 8) return visit(std::integral_constant<std::size_t, 8>());
  visit(size);
}

// Runs `work` on the piece, or if it is large, on its parts in parallel.
void for_each_part(const Piece& piece, FunctionRef<void(const Piece&)> work);

void copy_to_user(const Piece& piece, const std::byte* chunk, std::byte* user);

// Where the piece names an element of the chunk more than once, the last wins.
void copy_to_chunk(const Piece& piece, const std::byte* user, std::byte* chunk);

void fill_user(const Piece& piece, ByteSpan element, std::byte* user);

void fill(MutableByteSpan memory, ByteSpan element);

// Whether `memory` holds nothing but `element`, bit for bit.
bool is_filled_with(ByteSpan memory, ByteSpan element);

}  // namespace blazarr
