// Memory straight from the kernel.
#pragma once

#include "blazarr/common.h"

namespace blazarr {

inline constexpr std::size_t kHugePage = std::size_t{2} << 20U;

// Maps at least `size` bytes, on huge pages if they fill one. Throws `std::bad_alloc`. Pass
// `sparse` if much of it may never be touched: the size may then exceed the machine's memory.
MutableByteSpan map_pages(std::size_t size, bool sparse = false);
void unmap_pages(MutableByteSpan pages);

// Asks for huge pages wherever a whole one fits inside `memory`.
void prefer_huge_pages(MutableByteSpan memory);

// Gives the memory back, and keeps the addresses.
void discard_pages(MutableByteSpan pages);

// Takes now the page faults that writing to `memory` would cause. The contents do not change, so
// other threads may be writing.
void populate_pages(MutableByteSpan memory);

}  // namespace blazarr
