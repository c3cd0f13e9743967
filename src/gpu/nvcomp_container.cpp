#include "gpu/nvcomp_container.h"

#include <fmt/format.h>

#include "blazarr/errors.h"
#include "gpu/library.h"
#include "runtime/trace.h"

namespace blazarr::device {
namespace {

int checked(int device) {
  check_device(device);
  return device;
}

}  // namespace

CodedContainer::CodedContainer(int device, Format format, Direction direction,
                               Placed<const std::byte> input, std::size_t size,
                               std::size_t max_size)
    : queue_(checked(device)) {
  Stream& stream = queue_.stream();
  std::byte* const from = queue_.take(Memory::kDevice, size);
  copy(input, {from, device}, size);
  if (direction == Direction::kEncode) {
    if (size == 0) throw ArgumentError("nvCOMP cannot encode an empty buffer");
    std::byte* const to = queue_.take(Memory::kDevice, stream.container_capacity(format, size));
    result_ = {to, stream.encode_container(format, from, size, to)};
    trace::count(trace::Counter::kGpuEncoded);
    return;
  }
  const std::optional<std::size_t> content = stream.container_content(format, from, size);
  if (!content) {
    throw CorruptChunkError("the data is truncated, or is not a container that nvCOMP 5 reads");
  }
  if (*content > max_size) {
    throw CorruptChunkError(fmt::format("the data decodes to more than {} bytes", max_size));
  }
  std::byte* const to = queue_.take(Memory::kDevice, *content);
  if (!stream.decode_container(format, from, to, *content)) {
    throw CorruptChunkError("the data is damaged, or fails its checksum");
  }
  result_ = {to, *content};
  trace::count(trace::Counter::kGpuDecoded);
}

}  // namespace blazarr::device
