// Grows an array for a stream. resize.cpp also has `Array::resize` and `Array::append`.
#pragma once

#include "blazarr/array.h"

namespace blazarr {

// Makes the stored array at least `length` long on `axis`, whatever others do to it meanwhile.
void grow_to(const Array& array, std::size_t axis, std::int64_t length);

}  // namespace blazarr
