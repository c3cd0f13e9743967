// Makes this program use the host double, and has the tests that need the double's own functions.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "blazarr/blazarr.h"
#include "gpu/gpu_bytes.h"

namespace blazarr {
namespace {

// NOLINTNEXTLINE(concurrency-mt-unsafe): before there are threads
const int kUsesDouble = setenv("BLAZARR_CUDA_LIBRARY", BLAZARR_DOUBLE, 1);

// Acts as a user's kernel: the bytes arrive only when someone waits for the default stream.
void queue_write(const View& to, std::string_view bytes) {
  using Write = void(std::uintptr_t, std::byte*, const std::byte*, std::size_t);
  auto* const write =
      reinterpret_cast<Write*>(dlsym(dlopen(BLAZARR_DOUBLE, RTLD_NOW), "double_write"));
  write(device::kLegacyStream, static_cast<std::byte*>(to.data),
        std::as_bytes(std::span(bytes)).data(), bytes.size());
}

TEST(DefaultStream, ItsWorkComesBeforeAWriteOrARead) {
  ASSERT_EQ(kUsesDouble, 0);
  const DataType byte = DataType::of<std::uint8_t>();
  const Array array = create_array(Location(memory_store()), {.shape = {3}, .dtype = byte});
  const GpuBytes memory("old");
  const View view = memory.view(byte, {3});

  queue_write(view, "new");
  array.select().write(as_values(view));
  EXPECT_EQ(array.read<std::uint8_t>(), (std::vector<std::uint8_t>{'n', 'e', 'w'}));

  queue_write(view, "bad");
  array.select().read(view);
  device::backend().wait_for(view.device, device::kAllStreams);
  EXPECT_EQ(memory.bytes(), "new");
}

}  // namespace
}  // namespace blazarr
