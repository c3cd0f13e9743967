// Reading, interpolating, writing and caching the values of an array.
#include <algorithm>

#include "future.h"
#include "module.h"
#include "numpy_api.h"
#include "numpy_memory.h"
#include "selection.h"

namespace blazarr::python {
namespace {

ReadOptions read_options(const Output& output, bool raise_missing, bool zero_copy) {
  return {
      .missing = to_missing(raise_missing), .zero_copy = zero_copy, .strings = output.strings()};
}

// Only a mask takes long enough to resolve for other threads to notice.
Region select(const Array& array, const Key& key) {
  const auto is_mask = [](const Index& index) { return std::holds_alternative<Mask>(index); };
  if (std::ranges::none_of(key.selection().indices, is_mask)) return array.select(key.selection());
  return without_gil([&] { return array.select(key.selection()); });
}

nb::object read(const Array& array, nb::handle selection, int mode, nb::handle out,
                bool raise_missing, bool zero_copy) {
  const Key key(selection, mode);
  const Region region = select(array, key);
  Output output(region.shape(), region.dtype(), out, key.gives_scalar());
  without_gil([&] { region.read(output.view(), read_options(output, raise_missing, zero_copy)); });
  return output.finish();
}

Task read_async(const Array& array, nb::handle selection, nb::handle out, bool raise_missing,
                bool zero_copy) {
  const Key key(selection, 0);
  const Region region = select(array, key);
  auto output = std::make_shared<Output>(region.shape(), region.dtype(), out, key.gives_scalar());
  Future future = without_gil([&] {
    return region.read_async(output->view(), read_options(*output, raise_missing, zero_copy));
  });
  return {std::move(future), [output] { return output->finish(); }};
}

Values values_for(const Array& array, const Key& key, const Region& region, nb::handle given,
                  bool copy) {
  const Shape& shape = region.shape();
  Values values(
      given, array, region.dtype(),
      {.copy = copy, .one_element = key.gives_scalar() && shape.empty(), .shape = &shape});
  const Selection& selection = key.selection();
  if (selection.indices.size() == 1 && std::holds_alternative<Mask>(selection.indices[0]) &&
      region.shape().size() == 1 && values.view().shape.size() > 1) {
    throw nb::type_error("assigning through a mask takes values with at most one axis");
  }
  return values;
}

// The offset and the size in bytes of each field that is written.
using Fields = std::optional<std::vector<std::pair<std::uint64_t, std::uint64_t>>>;

WriteOptions write_options(bool write_empty_chunks, const Fields& fields) {
  WriteOptions options = {.write_empty_chunks = write_empty_chunks};
  if (!fields) return options;
  for (const auto& [offset, size] : *fields) options.fields.push_back({offset, size});
  return options;
}

void write(const Array& array, nb::handle selection, nb::handle given, int mode,
           bool write_empty_chunks, const Fields& fields) {
  const Key key(selection, mode);
  const Region region = select(array, key);
  const Values values = values_for(array, key, region, given, false);
  without_gil([&] { region.write(values.view(), write_options(write_empty_chunks, fields)); });
}

// The values are copied, so the caller may change them at once.
Task write_async(const Array& array, nb::handle selection, nb::handle given, int mode,
                 bool write_empty_chunks, const Fields& fields) {
  struct Waiting {
    Values values;
    std::shared_ptr<void> reservation = {};
  };
  const Key key(selection, mode);
  const Region region = select(array, key);
  auto waiting = std::make_shared<Waiting>(values_for(array, key, region, given, true));
  const ConstView& values = waiting->values.view();
  Future future = without_gil([&] {
    waiting->reservation = binding::reserve_backlog(values);
    return region.write_async(values, write_options(write_empty_chunks, fields));
  });
  Task task(std::move(future), [] { return nb::none(); });
  task.hold(std::move(waiting));
  return task;
}

Task prefetch(const Array& array, nb::handle selection) {
  const Key key(selection, 0);
  return {without_gil([&] { return array.select(key.selection()).prefetch(); }),
          [] { return nb::none(); }};
}

nb::tuple selection_shape(const Array& array, nb::handle selection, int mode) {
  return nb::tuple(nb::cast(select(array, Key(selection, mode)).shape()));
}

nb::tuple append(const Array& array, nb::handle given, std::size_t axis, bool write_empty_chunks) {
  const Values values(given, array, array.dtype(), {});
  return nb::tuple(nb::cast(without_gil([&] {
    return array.append(values.view(), axis, {.write_empty_chunks = write_empty_chunks});
  })));
}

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
  const bool single = binding::interpolated_type(array).with_byte_order(std::endian::native) ==
                      DataType::of<float>();
  return single ? into(float{}) : into(double{});
}

}  // namespace

void bind_read_write(nb::module_& module, nb::class_<Array>& array) {
  using nb::arg;
  nb::class_<Cache>(module, "Cache")
      .def(nb::init<std::uint64_t>())
      .def(nb::init<std::uint64_t, std::filesystem::path, std::uint64_t>())
      .def_prop_ro("max_bytes", &Cache::max_bytes)
      .def_prop_ro("bytes", &Cache::bytes)
      .def("clear", &Cache::clear, kWithoutGil);
  // The defaults let `Array.__getitem__` call this with only its selection.
  array.def("read", read, arg("selection").none(), arg("mode") = 0, arg("out") = nb::none(),
            arg("raise_missing") = false, arg("zero_copy") = false);
  array.def("read_async", read_async, arg().none(), arg().none(), arg(), arg());
  array.def("write", write, arg().none(), arg().none(), arg(), arg(), arg().none());
  array.def("write_async", write_async, arg().none(), arg().none(), arg(), arg(), arg().none());
  array.def("append", append);
  array.def("interpolate", interpolate);
  array.def("prefetch", prefetch, arg("selection").none());
  array.def("selection_shape", selection_shape, arg("selection").none(), arg("mode"));
  array.def("fill_element", fill_element);
  array.def_prop_ro("dtype", [](const Array& self) { return to_numpy(self.dtype()); });
}

}  // namespace blazarr::python
