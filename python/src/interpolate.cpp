// The cache, prefetching and interpolation.
#include <nanobind/stl/vector.h>

#include "module.h"
#include "numpy_api.h"
#include "numpy_memory.h"
#include "selection.h"
#include "future.h"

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
                                      .missing = raise_missing ? Missing::kRaise : Missing::kFill};
  const auto into = [&]<class T>(T /*type*/) {
    nb::object result = new_array(shape, DataType::of<T>());
    const std::span<T> out = elements<T>(result);
    without_gil([&] { array.interpolate(coordinates, out, options); });
    return checked(PyArray_Return(as_array(result.release())));
  };
  const bool single = array.dtype().with_byte_order(std::endian::native) == DataType::of<float>();
  return single ? into(float{}) : into(double{});
}

Task prefetch(const Array& array, nb::handle selection) {
  const Key key(selection, 0);
  return {without_gil([&] { return array.select(key.selection()).prefetch(); }),
          [] { return nb::none(); }};
}

}  // namespace

void bind_points(nb::module_& module, nb::class_<Array>& array) {
  nb::class_<Cache>(module, "Cache")
      .def(nb::init<std::uint64_t>())
      .def_prop_ro("max_bytes", &Cache::max_bytes)
      .def_prop_ro("bytes", &Cache::bytes)
      .def("clear", [](const Cache& cache) { without_gil([&] { cache.clear(); }); });
  array.def("interpolate", interpolate).def("prefetch", prefetch, nb::arg("selection").none());
}

}  // namespace blazarr::python
