// Memory that is not the host's. This is all that the engine and the layers on it know of GPUs.
// src/gpu/ implements it. Every copy has finished when it returns.
#pragma once

#include <memory>

#include "blazarr/view.h"

namespace blazarr {

struct BatchMember;
class Plan;
class StoredArray;
struct WriteOptions;
struct WriteSource;

namespace device {

// Throws `UnsupportedError`, saying what is missing, if there is no GPU to use, and
// `ArgumentError` if there is none with that number.
void check_device(int device);

// Throws unless the view's device exists, can hold elements of its type, and owns its memory. Then
// waits for the default stream, as `cudaMemcpy` does, since that stream may have work on the
// memory.
void check_view(const ConstView& view);

enum class Memory : std::uint8_t;

struct FreeBlock {
  int device = 0;
  Memory memory = {};
  std::size_t size = 0;
  std::uint64_t generation = 0;

  void operator()(std::byte* block) const;
};

// No work may be using a block when it is dropped.
using Block = std::unique_ptr<std::byte, FreeBlock>;

// The memory is uninitialized. Throws `std::bad_alloc`.
Block allocate(int device, std::size_t size);

// Bytes on the host or on a device.
template <class Byte>
struct Placed {
  Byte* data = nullptr;
  int device = kHost;
};

// Copies the elements of `from` in C order, without gaps. At least one side is on a device, and
// only that side may have gaps.
void copy(const ConstView& from, Placed<std::byte> to);
void copy(Placed<const std::byte> from, Placed<std::byte> to, std::size_t size);

struct Copy {
  Placed<const std::byte> from;
  Placed<std::byte> to;
};

// Makes many copies of `size` bytes each. Copies within one device share a kernel launch.
void copy_each(std::span<const Copy> copies, std::size_t size);

void fill(int device, MutableByteSpan memory, ByteSpan element);

// Reads into the device's memory. Each of `arrays` has the members that want one stored array.
void read_arrays(int device, std::span<std::vector<const BatchMember*>> arrays);

// Commits a write whose values are on a device.
void write_array(const StoredArray& array, const Plan& plan, WriteSource values,
                 const WriteOptions& options);

}  // namespace device
}  // namespace blazarr
