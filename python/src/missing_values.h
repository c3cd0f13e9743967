// Masked elements and pandas' missing strings among the values of a write. They are stored as the
// fill value. The other half is blazarr/_io/missing_values.py.
#pragma once

#include "module.h"

namespace blazarr::python {

// False if no element can be missing. It is quick for the usual case, a NumPy array of numbers.
bool may_lack_elements(nb::handle values, const DataType& dtype);

// Returns `values` with `fill`, an array without axes, in place of each missing element.
nb::object fill_missing(nb::handle values, const nb::object& fill, const DataType& dtype);

}  // namespace blazarr::python
