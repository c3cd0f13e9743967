// Settings, memory and threads, for the Python module.
#include "binding/internal.h"
#include "codec/registry.h"
#include "runtime/budget.h"
#include "runtime/loop.h"
#include "runtime/output_memory.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"
#include "runtime/trace.h"

namespace blazarr::binding {
namespace {

// The host memory behind a view. Elements that are broadcast count once.
std::uint64_t bytes_held(const ConstView& values) {
  if (values.device != kHost) return 0;
  std::uint64_t count = 1;
  for (std::size_t axis = 0; axis < values.shape.size(); ++axis) {
    if (values.strides.empty() || values.strides[axis] != 0) count *= values.shape[axis];
  }
  std::uint64_t bytes = count * values.dtype.size();
  if (!values.dtype.has_variable_size()) return bytes;
  for (const auto text : std::span(static_cast<const std::string_view*>(values.data), count)) {
    bytes += text.size();
  }
  return bytes;
}

}  // namespace

GpuDecode parse_gpu_decode(std::string_view name) { return setting::parse_gpu_decode(name); }

std::string_view name_of(GpuDecode choice) { return setting::name_of(choice); }

std::shared_ptr<void> allocate_output(std::size_t size) {
  if (size < kLeastOutputMemory) return nullptr;
  const auto memory = std::make_shared<OutputMemory>(size);
  return {memory, memory->data()};
}

std::shared_ptr<void> reserve_backlog(const ConstView& values) {
  return std::make_shared<Reservation>(Reservation::wait_for_backlog(bytes_held(values)));
}

void run_on_this_thread(FunctionRef<void()> work) {
  parallel_for(1, {.calling_thread_only = true}, [&](std::int64_t, std::int64_t) { work(); });
}

void run_cancellable(const std::atomic<bool>& cancelled, FunctionRef<void()> work) {
  const CancellationScope scope(cancelled);
  work();
}

void count_fallback() { trace::count(trace::Counter::kFallbacks); }

void set_codec_resolver(std::optional<CodecDefinition> (*resolver)(std::string_view name)) {
  blazarr::set_codec_resolver(resolver);
}

}  // namespace blazarr::binding
