// Masked elements and pandas' missing strings among the values of a write. They are stored as the
// fill value. The other half is blazarr/_io/missing_values.py.
#include <algorithm>

#include "numpy_api.h"
#include "numpy_memory.h"

namespace blazarr::python {
namespace {

using Kind = DataType::Kind;

// None and NaN stand for a missing element only in text. Among other objects they are values.
bool holds_text(const DataType& dtype) {
  const Kind kind = dtype.kind();
  if (kind == Kind::kObject) {
    const Json* const id = dtype.object_codec().find("id");
    return id != nullptr && *id == Json("categorize");
  }
  return kind == Kind::kString || kind == Kind::kBytes || kind == Kind::kFixedUtf32 ||
         kind == Kind::kFixedBytes;
}

bool is_text(PyObject* value) { return PyUnicode_Check(value) || PyBytes_Check(value); }

bool array_may_lack(PyArrayObject* array, bool of_text) {
  if (!of_text) return false;
  if (PyArray_TYPE(array) == NPY_VSTRING) {
    return reinterpret_cast<PyArray_StringDTypeObject*>(PyArray_DESCR(array))->na_object != nullptr;
  }
  if (PyArray_TYPE(array) != NPY_OBJECT) return false;
  if (!PyArray_IS_C_CONTIGUOUS(array)) return true;
  const std::span items(static_cast<PyObject**>(PyArray_DATA(array)), PyArray_SIZE(array));
  return !std::ranges::all_of(items,
                              [](PyObject* item) { return item != nullptr && is_text(item); });
}

// NumPy refuses lists that are nested more deeply.
constexpr int kMaxDepth = NPY_MAXDIMS;

bool may_lack(nb::handle values, bool of_text, int depth) {
  PyObject* const object = values.ptr();
  if (PyArray_CheckExact(object)) return array_may_lack(as_array(values), of_text);
  if (PyArray_Check(object)) {
    return nb::hasattr(values, "mask") || array_may_lack(as_array(values), of_text);
  }
  if (is_text(object) || PyLong_Check(object)) return false;
  if (PyFloat_Check(object) || PyArray_IsScalar(object, Generic)) return of_text;
  if (!PyList_Check(object) && !PyTuple_Check(object)) {
    return of_text || nb::hasattr(values, "__array__");
  }
  if (depth > kMaxDepth) throw ArgumentError("the values are nested too deeply");
  for (const nb::handle item : values) {
    if (may_lack(item, of_text, depth + 1)) return true;
  }
  return false;
}

}  // namespace

bool may_lack_elements(nb::handle values, const DataType& dtype) {
  const bool of_text = holds_text(dtype);
  // A list may itself be one element, so it is not searched.
  if (dtype.kind() == Kind::kObject && !of_text && !PyArray_Check(values.ptr())) return false;
  return may_lack(values, of_text, 0);
}

nb::object fill_missing(nb::handle values, const nb::object& fill, const DataType& dtype) {
  return nb::module_::import_("blazarr._io.missing_values")
      .attr("filled")(values, fill, holds_text(dtype));
}

}  // namespace blazarr::python
