// What `blazarr.cuda` and `blazarr._gpu.arrays` call.
#include <fmt/format.h>
#include <nanobind/stl/string_view.h>

#include "base/arithmetic.h"
#include "device_memory.h"
#include "gpu/container.h"
#include "gpu/library.h"
#include "gpu/nvcomp_codecs.h"
#include "numpy_api.h"

namespace blazarr::python {
namespace {

// The bytes of a GPU array or a NumPy array that has no gaps.
struct Bytes {
  Bytes(nb::handle array, Use use) : on_device(borrow_device_array(array, use)) {
    if (!on_device) {
      if (!PyArray_Check(array.ptr())) throw nb::type_error("expected a buffer or a GPU array");
      PyArrayObject* const host = as_array(array);
      if (use == Use::kWrite && !PyArray_ISWRITEABLE(host)) throw ArgumentError("out is read-only");
      if (!PyArray_ISONESEGMENT(host)) throw ArgumentError("the buffer must be contiguous");
      place = {static_cast<std::byte*>(PyArray_DATA(host))};
      size = PyArray_NBYTES(host);
      return;
    }
    const View& view = on_device->view;
    place = {static_cast<std::byte*>(view.data), view.device};
    size = product(view.shape) * view.dtype.size();
    if (size == 0 || view.strides.empty()) return;
    const Dims dense = dense_strides(view.shape, static_cast<std::int64_t>(view.dtype.size()));
    if (!box_piece(view.shape, dense, view.strides, view.dtype.size()).is_contiguous()) {
      throw ArgumentError("the buffer must be contiguous");
    }
  }

  std::optional<DeviceArray> on_device;
  device::Placed<std::byte> place;
  std::size_t size = 0;
};

// `output_for` takes the size of the result, and gives the array that is to hold it.
nb::object code_container(std::string_view id, int gpu, bool encodes, nb::handle buffer,
                          nb::handle output_for) {
  const Bytes input(buffer, Use::kRead);
  std::optional<device::CodedContainer> coded;
  without_gil([&] {
    coded.emplace(gpu, container_format(id),
                  encodes ? device::Direction::kEncode : device::Direction::kDecode,
                  device::Placed<const std::byte>{input.place.data, input.place.device}, input.size,
                  settings().max_chunk_bytes.value());
  });
  nb::object result = output_for(coded->size());
  const Bytes output(result, Use::kWrite);
  if (output.size != coded->size()) {
    throw ArgumentError(
        fmt::format("out has {} bytes, and the result {}", output.size, coded->size()));
  }
  without_gil([&] { coded->copy_to(output.place); });
  return result;
}

// A negative number stands for the current device.
int checked_device(int number) {
  return without_gil([&] {
    if (number < 0) number = device::backend().current_device();
    device::check_device(number);
    return number;
  });
}

}  // namespace

void bind_cuda(nb::module_& module) {
  // `borrow_device_array` waits, and a prefetch must not wait for the user's kernels.
  device::leave_waiting_to_caller();
  module.def("cuda_available", [] { return without_gil(cuda::available); });
  module.def("release_gpu_memory", [] { without_gil(cuda::release_memory); });
  module.def("checked_device", checked_device);
  module.def("device_of", [](nb::handle array) {
    const std::optional on_device = borrow_device_array(array, Use::kRead);
    return on_device ? on_device->view.device : kHost;
  });
  module.def("upload", [](nb::handle values, nb::handle target) {
    const nb::object array =
        checked(PyArray_FromAny(values.ptr(), nullptr, 0, 0, NPY_ARRAY_C_CONTIGUOUS, nullptr));
    return copy_to_target(
        {PyArray_DATA(as_array(array)), from_numpy(array.attr("dtype")), shape_of(array)}, target);
  });
  module.def("code_container", code_container);
}

}  // namespace blazarr::python
