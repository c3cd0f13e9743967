// The byte shuffle: elements of `width` bytes become `width` planes, where plane j holds byte j of
// every element. Nothing need be aligned, and source and destination must not overlap.
#pragma once

#include "blazarr/common.h"

namespace blazarr {

// Writes the planes of `count` elements end to end.
void shuffle(const std::byte* elements, std::size_t width, std::size_t count, std::byte* planes);

// Gathers `count` elements from planes that begin `stride` bytes apart.
void unshuffle(const std::byte* planes, std::size_t stride, std::size_t width, std::size_t count,
               std::byte* elements);

// Gathers `count` elements from planes that lie anywhere.
void unshuffle(std::span<const std::byte* const> planes, std::size_t count, std::byte* elements);

// The bit shuffle has a plane for each bit: plane 8j + k holds bit k of byte j of every element,
// packed from the lowest bit up. `count` is a multiple of 8, and `width` is at most 256.
void bitshuffle(const std::byte* elements, std::size_t width, std::size_t count, std::byte* planes);
void bitunshuffle(const std::byte* planes, std::size_t width, std::size_t count,
                  std::byte* elements);

}  // namespace blazarr
