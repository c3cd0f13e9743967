// NumPy's C API, which takes every data type and costs less per call than the buffer protocol.
#pragma once

#include <nanobind/nanobind.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL blazarr_numpy_api
#ifndef BLAZARR_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "blazarr/view.h"

namespace blazarr::python {

// Takes over the result of a C API call, which is null on failure.
template <class T>
nanobind::object checked(T* result) {
  if (result == nullptr) throw nanobind::python_error();
  return nanobind::steal(reinterpret_cast<PyObject*>(result));
}

inline PyArrayObject* as_array(nanobind::handle array) {
  return reinterpret_cast<PyArrayObject*>(array.ptr());
}

inline PyArray_Descr* as_descr(nanobind::handle dtype) {
  return reinterpret_cast<PyArray_Descr*>(dtype.ptr());
}

// `value` as an array of `dtype`, with NumPy's `flags`.
inline nanobind::object to_array(nanobind::handle value, nanobind::object dtype, int flags) {
  return checked(PyArray_FromAny(value.ptr(), as_descr(dtype.release()), 0, 0, flags, nullptr));
}

inline Shape shape_of(nanobind::handle array) {
  const npy_intp* sizes = PyArray_DIMS(as_array(array));
  return {sizes, sizes + PyArray_NDIM(as_array(array))};
}

inline Shape strides_of(nanobind::handle array) {
  const npy_intp* strides = PyArray_STRIDES(as_array(array));
  return {strides, strides + PyArray_NDIM(as_array(array))};
}

// Cuts each broadcast axis to length one, so that a cast does not copy the repeated elements.
inline nanobind::object without_repeats(nanobind::handle array) {
  nanobind::list key;
  for (const std::int64_t stride : strides_of(array)) {
    key.append(stride == 0 ? nanobind::slice(0, 1)
                           : nanobind::slice(nanobind::none(), nanobind::none(), nanobind::none()));
  }
  key.append(nanobind::ellipsis());
  return array[nanobind::tuple(key)];
}

}  // namespace blazarr::python
