// Moves the elements of a piece. Large pieces are spread over the pool.
#pragma once

#include "kernel/piece.h"

namespace blazarr {

void copy_to_user(const Piece& piece, const std::byte* chunk, std::byte* user);

// Where the piece names an element of the chunk more than once, the last wins.
void copy_to_chunk(const Piece& piece, const std::byte* user, std::byte* chunk);

void fill_user(const Piece& piece, ByteSpan element, std::byte* user);

void fill(MutableByteSpan memory, ByteSpan element);

// Whether `memory` holds nothing but `element`, bit for bit.
bool is_filled_with(ByteSpan memory, ByteSpan element);

}  // namespace blazarr
