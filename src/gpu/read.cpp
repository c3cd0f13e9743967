// A read into a device's memory: the engine's own read path, with a `DeviceSink` at its end.
#include "engine/device.h"
#include "gpu/sink.h"
#include "runtime/settings.h"

namespace blazarr::device {
namespace {

void read_with(GpuDecode decode, int device, std::span<Members> arrays) {
  CodingChoice choice(Direction::kDecode, decode);
  for (const Members& members : arrays) {
    // Chunks that go through a cache are decoded on the CPU.
    if (!members[0]->array.cache() || !have_one_cache(members)) choice.count_read(members);
  }
  Uploader uploader(device);
  const auto with_device_sink = [&](const BatchMember& first, const BatchSink* joined,
                                    FunctionRef<void(const ChunkSink&)> read) {
    read(DeviceSink(first, joined, uploader, choice));
  };
  const WithSink with_sink = with_device_sink;
  read_all(arrays, &with_sink);
  uploader.finish();
}

}  // namespace

void read_arrays(int device, std::span<Members> arrays) {
  try {
    read_with(setting::gpu_decode(), device, arrays);
  } catch (const GpuRefusal&) {
    // The CPU either decodes the refused chunk, or names it and says what is wrong with it.
    trace::count(trace::Counter::kGpuRefusals);
    read_with(GpuDecode::kNever, device, arrays);
  }
}

}  // namespace blazarr::device
