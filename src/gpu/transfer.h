// Plain copies to, from and within a device. Each has finished when it returns.
#pragma once

#include "blazarr/view.h"
#include "gpu/memory.h"
#include "kernel/piece.h"

namespace blazarr::device {

// A piece whose user side is on a device, and the host memory that gets its runs end to end.
struct Download {
  const Piece* piece;
  std::byte* to;
};

void download(int device, const std::byte* user, std::span<const Download> downloads);

// Whether `memory` holds nothing but `element`, bit for bit.
bool is_filled_with(int device, ByteSpan memory, ByteSpan element);

// Does nothing and returns false, unless the transfer is large and would really be direct. Throws
// `StoreError` if too few bytes are moved.
bool transfer_directly(int device, const DirectTransfer& direct);

}  // namespace blazarr::device
