// Plain copies to, from and within a device. Each has finished when it returns.
#pragma once

#include "blazarr/view.h"
#include "gpu/memory.h"
#include "kernel/piece.h"

namespace blazarr::device {

// The user's side of a piece, and the host memory that gets its runs end to end.
struct Download {
  const Piece* piece;
  std::byte* to;
};

void download(int device, const std::byte* user, std::span<const Download> downloads);

// Bytes on the host or on a device.
template <class Byte>
struct Placed {
  Byte* data = nullptr;
  int device = kHost;
};

// The elements of `from`, in C order without gaps. At least one side is on a device, and only that
// side may have gaps.
void copy(const ConstView& from, Placed<std::byte> to);
void copy(Placed<const std::byte> from, Placed<std::byte> to, std::size_t size);

struct Copy {
  Placed<const std::byte> from;
  Placed<std::byte> to;
};

// Those within a device take one launch between them.
void copy_each(std::span<const Copy> copies, std::size_t size);

void fill(int device, MutableByteSpan memory, ByteSpan element);

// Whether `memory` holds nothing but `element`, bit for bit.
bool is_filled_with(int device, ByteSpan memory, ByteSpan element);

// False, with nothing done, unless it is large and would really be direct. Throws `StoreError` if
// it falls short.
bool transfer_directly(int device, const DirectTransfer& direct);

}  // namespace blazarr::device
