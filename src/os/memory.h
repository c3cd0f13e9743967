// Memory straight from the kernel.
#pragma once

#include "blazarr/common.h"

namespace blazarr {

inline constexpr std::size_t kHugePage = std::size_t{2} << 20U;

// At least `size` bytes, page-aligned, and on huge pages if they fill one. Throws `std::bad_alloc`.
// `sparse` is for memory of which much may never be touched, so it may be more than there is.
MutableByteSpan map_pages(std::size_t size, bool sparse = false);
void unmap_pages(MutableByteSpan pages);

// For the huge pages that lie wholly inside `memory`.
void prefer_huge_pages(MutableByteSpan memory);

// Gives the memory back, and keeps the addresses.
void discard_pages(MutableByteSpan pages);

// Takes the page faults of writing to `memory` now. Its contents stay, so others may be writing.
void populate_pages(MutableByteSpan memory);

}  // namespace blazarr
