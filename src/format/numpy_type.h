// NumPy's type strings, such as "<f4", "|S8" and ">M8[10ms]".
#pragma once

#include <string>

#include "blazarr/data_type.h"

namespace blazarr {

// For a type of fixed size that is not a struct. One that NumPy lacks gives its name.
std::string numpy_type_string(const DataType& dtype);

}  // namespace blazarr
