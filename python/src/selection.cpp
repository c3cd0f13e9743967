#include "selection.h"

#include "numpy_api.h"

namespace blazarr::python {
namespace {

constexpr const char* kInvalidIndex =
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or boolean "
    "arrays are valid indices";

std::int64_t to_integer(nb::handle item) {
  const Py_ssize_t index = PyNumber_AsSsize_t(item.ptr(), PyExc_IndexError);
  if (index == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return index;
}

// Bounds that are left out come back as the farthest integers, which mean the same.
Slice to_slice(nb::handle item) {
  Py_ssize_t start = 0;
  Py_ssize_t stop = 0;
  Py_ssize_t step = 0;
  if (PySlice_Unpack(item.ptr(), &start, &stop, &step) < 0) throw nb::python_error();
  return {.start = start, .stop = stop, .step = step};
}

nb::object dtype_of(int number) { return checked(PyArray_DescrFromType(number)); }

}  // namespace

Key::Key(nb::handle key, int mode) {
  selection_.mode = static_cast<Selection::Mode>(mode);
  if (PyTuple_Check(key.ptr())) {
    const auto items = nb::borrow<nb::tuple>(key);
    selection_.indices.reserve(items.size());
    for (const nb::handle item : items) selection_.indices.push_back(convert(item));
  } else if (PyDict_Check(key.ptr())) {
    if (selection_.mode == Selection::Mode::kNumpy) selection_.mode = Selection::Mode::kOrthogonal;
    for (const auto [name, item] : nb::borrow<nb::dict>(key)) {
      if (!nb::isinstance<nb::str>(name)) throw IndexError("a dimension's name is a string");
      selection_.names.push_back(nb::cast<std::string>(name));
      selection_.indices.push_back(convert(item));
    }
  } else {
    selection_.indices.push_back(convert(key));
  }
}

Index Key::convert(nb::handle item) {
  PyObject* const object = item.ptr();
  if (PyLong_CheckExact(object)) return to_integer(item);
  if (PySlice_Check(object)) return to_slice(item);
  if (item.is_none()) return NewAxis{};
  if (object == Py_Ellipsis) {
    has_ellipsis_ = true;
    return Ellipsis{};
  }
  if (!PyBool_Check(object) && !PyArray_Check(object) && PyIndex_Check(object) != 0) {
    // Other libraries' arrays have `__index__` too, which fails unless they hold one integer.
    if (PyObject_HasAttrString(object, "__len__") == 0 && !PyArray_IsScalar(object, Bool)) {
      return to_integer(item);
    }
  }
  return convert_array(item);
}

Index Key::convert_array(nb::handle item) {
  const nb::object array = to_array(item, {}, 0);
  if (PyArray_ISBOOL(as_array(array))) {
    const nb::handle mask =
        arrays_.emplace_back(to_array(array, dtype_of(NPY_BOOL), NPY_ARRAY_C_CONTIGUOUS));
    return Mask{.data = static_cast<const std::uint8_t*>(PyArray_DATA(as_array(mask))),
                .shape = shape_of(mask)};
  }
  const bool is_empty_list = !PyArray_Check(item.ptr()) && PyArray_SIZE(as_array(array)) == 0;
  if (!PyArray_ISINTEGER(as_array(array)) && !is_empty_list) throw IndexError(kInvalidIndex);

  const bool usable =
      PyArray_TYPE(as_array(array)) == NPY_INT64 && PyArray_ISBEHAVED_RO(as_array(array));
  const nb::handle indices =
      arrays_.emplace_back(usable ? array
                                  : to_array(without_repeats(array), dtype_of(NPY_INT64),
                                             NPY_ARRAY_ALIGNED | NPY_ARRAY_FORCECAST));
  Indices result = {.data = static_cast<const std::int64_t*>(PyArray_DATA(as_array(indices))),
                    .shape = shape_of(array),
                    .strides = strides_of(indices)};
  for (std::size_t axis = 0; axis < result.shape.size(); ++axis) {
    const bool repeats = PyArray_DIM(as_array(indices), static_cast<int>(axis)) == 1;
    result.strides[axis] = repeats ? 0 : result.strides[axis] / std::int64_t{sizeof(std::int64_t)};
  }
  return result;
}

}  // namespace blazarr::python
