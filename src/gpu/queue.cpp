#include "gpu/queue.h"

#include <map>

#include "base/bytes.h"
#include "blazarr/cuda.h"
#include "blazarr/errors.h"
#include "gpu/library.h"
#include "os/fork.h"

namespace blazarr::device {
namespace {

struct IdleStreams {
  Mutex mutex;
  std::map<int, std::vector<std::unique_ptr<Stream>>> by_device GUARDED_BY(mutex);
};

std::unique_ptr<Stream> take_stream(int device) {
  IdleStreams& all = per_process<IdleStreams>();
  {
    const MutexLock lock(all.mutex);
    if (auto& idle = all.by_device[device]; !idle.empty()) {
      std::unique_ptr stream = std::move(idle.back());
      idle.pop_back();
      return stream;
    }
  }
  return backend().new_stream(device);
}

// This also frees the memory that the streams' nvCOMP managers hold.
void free_idle_streams() {
  decltype(IdleStreams::by_device) freed;
  IdleStreams& all = per_process<IdleStreams>();
  const MutexLock lock(all.mutex);
  freed.swap(all.by_device);
}

}  // namespace

Queue::Queue(int device) : device_(device), stream_(take_stream(device)) {}

Queue::~Queue() {
  try {
    stream_->finish();
  } catch (const DeviceError&) {
    // The work has ended. A caller that needed it to succeed has had the error from `finish`.
    return;
  }
  IdleStreams& all = per_process<IdleStreams>();
  const MutexLock lock(all.mutex);
  all.by_device[device_].push_back(std::move(stream_));
}

std::byte* Queue::take(Memory memory, std::size_t size) {
  return blocks_.emplace_back(take_working_block(device_, memory, size + kCodingSlack)).get();
}

std::byte* Queue::upload(ByteSpan pinned) {
  std::byte* const to = take(Memory::kDevice, pinned.size());
  if (!pinned.empty()) stream_->upload(pinned.data(), to, pinned.size());
  return to;
}

std::byte* Queue::copy_and_upload(ByteSpan bytes) {
  std::byte* const pinned = take(Memory::kPinned, bytes.size());
  copy_bytes(bytes, pinned);
  return upload({pinned, bytes.size()});
}

ByteSpan Queue::download(const std::byte* from, std::size_t size) {
  std::byte* const pinned = take(Memory::kPinned, size);
  if (size > 0) stream_->download(from, pinned, size);
  return {pinned, size};
}

}  // namespace blazarr::device

void blazarr::cuda::release_memory() {
  device::free_idle_streams();
  device::free_idle_blocks();
}
