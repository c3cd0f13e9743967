// Elements that values lack: masked ones, and pandas' missing strings. They are stored as the fill
// value. The other half is blazarr/_io/missing_values.py.
#pragma once

#include "module.h"

namespace blazarr::python {

// False for what certainly lacks nothing, such as a NumPy array of numbers. For that it is quick.
bool may_lack_elements(nb::handle values, const DataType& dtype);

// Values that mean the same, with `fill`, which has no axes, where elements were missing.
nb::object fill_missing(nb::handle values, const nb::object& fill, const DataType& dtype);

}  // namespace blazarr::python
