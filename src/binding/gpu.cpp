// GPUs, for the Python module.
#include "binding/internal.h"
#include "engine/device.h"
#include "gpu/library.h"
#include "gpu/nvcomp_codecs.h"
#include "gpu/nvcomp_container.h"
#include "kernel/convert.h"
#include "runtime/settings.h"

namespace blazarr::binding {

void leave_waiting_to_caller() { device::leave_waiting_to_caller(); }

int checked_device(int device) {
  if (device < 0) device = device::backend().current_device();
  device::check_device(device);
  return device;
}

std::optional<int> device_of(const void* address) { return device::backend().device_of(address); }

void check_device_type(const DataType& dtype) { device::check_type(dtype); }

void await_view(const ConstView& view, std::optional<std::uintptr_t> stream) {
  device::check_view(view);
  if (stream) device::backend().wait_for(view.device, *stream);
}

void copy_elements(const ConstView& from, void* to, int to_device) {
  device::copy(from, {static_cast<std::byte*>(to), to_device});
}

void download_as_float(const ConstView& from, float* to) {
  std::vector<std::byte> elements(product(from.shape) * from.dtype.size());
  copy_elements(from, elements.data(), kHost);
  Conversion(from.dtype, DataType::of<float>()).apply(elements, reinterpret_cast<std::byte*>(to));
}

std::shared_ptr<void> clone_on_device(const ConstView& from) {
  device::Block clone = device::allocate(from.device, product(from.shape) * from.dtype.size());
  copy_elements(from, clone.get(), from.device);
  return clone;
}

CodedBytes code_container(std::string_view codec_id, int gpu, bool encodes, ByteSpan input,
                          int input_device) {
  const auto coded = std::make_shared<device::CodedContainer>(
      gpu, container_format(codec_id),
      encodes ? device::Direction::kEncode : device::Direction::kDecode,
      device::Placed<const std::byte>{input.data(), input_device}, input.size(),
      setting::max_chunk_bytes());
  return {.size = coded->size(), .copy_to = [coded](void* to, int to_device) {
            coded->copy_to({static_cast<std::byte*>(to), to_device});
          }};
}

}  // namespace blazarr::binding
