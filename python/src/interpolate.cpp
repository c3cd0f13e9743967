// `_core.Array.interpolate`.
#include "module.h"
#include "numpy_api.h"
#include "numpy_memory.h"

namespace blazarr::python {
namespace {

template <class T>
std::span<T> elements(nb::handle array) {
  return {static_cast<T*>(PyArray_DATA(as_array(array))),
          static_cast<std::size_t>(PyArray_SIZE(as_array(array)))};
}

// Each of `axes` has one value, or the result's shape.
nb::object interpolate(const Array& array, const std::vector<nb::object>& axes, const Shape& shape,
                       int method, int bounds, bool raise_missing) {
  std::vector<nb::object> owners;
  std::vector<std::span<const double>> coordinates;
  for (const nb::object& axis : axes) {
    owners.push_back(to_array(axis, to_numpy(DataType::of<double>()), NPY_ARRAY_CARRAY_RO));
    coordinates.push_back(elements<const double>(owners.back()));
  }
  const InterpolateOptions options = {.method = static_cast<InterpolateOptions::Method>(method),
                                      .bounds = static_cast<InterpolateOptions::Bounds>(bounds),
                                      .missing = to_missing(raise_missing)};
  const auto into = [&]<class T>(T /*type*/) {
    nb::object result = new_array(shape, DataType::of<T>());
    const std::span<T> out = elements<T>(result);
    without_gil([&] { array.interpolate(coordinates, out, options); });
    return checked(PyArray_Return(as_array(result.release())));
  };
  const bool single = array.dtype().with_byte_order(std::endian::native) == DataType::of<float>();
  return single ? into(float{}) : into(double{});
}

}  // namespace

void bind_interpolate(nb::class_<Array>& array) { array.def("interpolate", interpolate); }

}  // namespace blazarr::python
