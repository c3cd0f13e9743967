// What `blazarr.cuda` and `blazarr._gpu.arrays` call.
#include <fmt/format.h>

#include "device_memory.h"
#include "numpy_api.h"

namespace blazarr::python {
namespace {

bool is_c_contiguous(const View& view) {
  const Shape strides = view.byte_strides();
  const Shape dense = View{.dtype = view.dtype, .shape = view.shape}.byte_strides();
  for (std::size_t axis = 0; axis < dense.size(); ++axis) {
    if (view.shape[axis] != 1 && strides[axis] != dense[axis]) return false;
  }
  return true;
}

// The bytes of a GPU array or a NumPy array that has no gaps.
struct ContiguousBytes {
  ContiguousBytes(nb::handle array, Use use) : on_device(borrow_device_array(array, use)) {
    if (!on_device) {
      if (!PyArray_Check(array.ptr())) throw nb::type_error("expected a buffer or a GPU array");
      PyArrayObject* const host = as_array(array);
      if (use == Use::kWrite && !PyArray_ISWRITEABLE(host)) throw ArgumentError("out is read-only");
      if (!PyArray_ISONESEGMENT(host)) throw ArgumentError("the buffer must be contiguous");
      bytes = MutableByteSpan(static_cast<std::byte*>(PyArray_DATA(host)), PyArray_NBYTES(host));
      return;
    }
    const View& view = on_device->view;
    bytes = {static_cast<std::byte*>(view.data), product(view.shape) * view.dtype.size()};
    if (!bytes.empty() && !is_c_contiguous(view)) {
      throw ArgumentError("the buffer must be contiguous");
    }
  }

  int device() const { return on_device ? on_device->view.device : kHost; }

  std::optional<DeviceArray> on_device;
  MutableByteSpan bytes;
};

// `output_for` takes the size of the result, and returns the array that is to hold it.
nb::object code_container(std::string_view id, int gpu, bool encodes, nb::handle buffer,
                          nb::handle output_for) {
  const ContiguousBytes input(buffer, Use::kRead);
  const binding::CodedBytes coded = without_gil(
      [&] { return binding::code_container(id, gpu, encodes, input.bytes, input.device()); });
  nb::object result = output_for(coded.size);
  const ContiguousBytes output(result, Use::kWrite);
  if (output.bytes.size() != coded.size) {
    throw ArgumentError(
        fmt::format("out has {} bytes, and the result {}", output.bytes.size(), coded.size));
  }
  without_gil([&] { coded.copy_to(output.bytes.data(), output.device()); });
  return result;
}

}  // namespace

void bind_cuda(nb::module_& module) {
  // `borrow_device_array` waits for each array's stream. A prefetch must not wait for any.
  binding::leave_waiting_to_caller();
  module.def("cuda_available", &cuda::available, kWithoutGil);
  module.def("release_gpu_memory", &cuda::release_memory, kWithoutGil);
  module.def("checked_device", &binding::checked_device, kWithoutGil);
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
