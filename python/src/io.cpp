// Reading and writing the values of an array.
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "binding.h"
#include "numpy_memory.h"
#include "selection.h"
#include "task.h"

namespace blazarr::python {
namespace {

ReadOptions read_options(const Output& output, bool raise_missing, bool zero_copy) {
  return {.missing = raise_missing ? Missing::kRaise : Missing::kFill,
          .zero_copy = zero_copy,
          .strings = output.strings()};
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

Task read_async(const Array& array, nb::handle selection, int mode, nb::handle out,
                bool raise_missing, bool zero_copy) {
  const Key key(selection, mode);
  const Region region = select(array, key);
  auto output = std::make_shared<Output>(region.shape(), region.dtype(), out, key.gives_scalar());
  Future future = without_gil([&] {
    return region.read_async(output->view(), read_options(*output, raise_missing, zero_copy));
  });
  return {std::move(future), [output] { return output->finish(); }};
}

Values values_for(const Key& key, const Region& region, nb::handle given, bool copy) {
  const Shape& shape = region.shape();
  Values values(
      given, region.dtype(),
      {.copy = copy, .one_element = key.gives_scalar() && shape.empty(), .shape = &shape});
  const Selection& selection = key.selection();
  if (selection.indices.size() == 1 && std::holds_alternative<Mask>(selection.indices[0]) &&
      region.shape().size() == 1 && values.view().shape.size() > 1) {
    throw nb::type_error("assigning through a mask takes values with at most one axis");
  }
  return values;
}

void write(const Array& array, nb::handle selection, nb::handle given, int mode,
           bool write_empty_chunks) {
  const Key key(selection, mode);
  const Region region = select(array, key);
  const Values values = values_for(key, region, given, false);
  without_gil([&] { region.write(values.view(), {.write_empty_chunks = write_empty_chunks}); });
}

// The values are copied, so the caller may change them at once.
Task write_async(const Array& array, nb::handle selection, nb::handle given, int mode,
                 bool write_empty_chunks) {
  const Key key(selection, mode);
  const Region region = select(array, key);
  auto values = std::make_shared<Values>(values_for(key, region, given, true));
  Future future = without_gil([&] {
    return region.write_async(values->view(), {.write_empty_chunks = write_empty_chunks});
  });
  return {std::move(future), [values] { return nb::none(); }};
}

nb::tuple append(const Array& array, nb::handle given, std::size_t axis, bool write_empty_chunks) {
  const Values values(given, array.dtype(), {});
  return nb::tuple(nb::cast(without_gil([&] {
    return array.append(values.view(), axis, {.write_empty_chunks = write_empty_chunks});
  })));
}

}  // namespace

void bind_io(nb::class_<Array>& array) {
  using nb::arg;
  const auto def_read = [&](const char* name, auto function) {
    array.def(name, function, arg("selection").none(), arg("mode") = 0, arg("out") = nb::none(),
              arg("raise_missing") = false, arg("zero_copy") = false);
  };
  const auto def_write = [&](const char* name, auto function) {
    array.def(name, function, arg("selection").none(), arg("values").none(), arg("mode") = 0,
              arg("write_empty_chunks") = false);
  };
  def_read("read", read);
  def_read("read_async", read_async);
  def_write("write", write);
  def_write("write_async", write_async);
  array.def("append", append, arg("values"), arg("axis"), arg("write_empty_chunks"));
  array.def("fill_element", fill_element);
  array.def_prop_ro("dtype", [](const Array& self) { return to_numpy(self.dtype()); });
}

}  // namespace blazarr::python
