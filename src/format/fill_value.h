// Single elements as metadata spells them: fill values, and scalars in the settings of codecs.
//
// An element is held as its bytes in memory, in the type's byte order. An element of variable size
// is held as its characters.
#pragma once

#include <string>
#include <string_view>

#include "blazarr/data_type.h"
#include "blazarr/json.h"

namespace blazarr {

// Takes the spellings of both formats, and others whose meaning is certain, but not null. Throws a
// `MetadataError` that names `field`.
std::string element_from_json(const Json& json, const DataType& dtype,
                              std::string_view field = "fill_value");

// In v3, this keeps every bit. v2 has one spelling for all NaNs.
Json element_to_json(std::string_view element, const DataType& dtype, int zarr_format = 3);

// The type of each part of a complex number. Any other type is given back.
DataType part_type(const DataType& dtype);

// Zero, false, the empty string or NaT.
std::string default_element(const DataType& dtype);

}  // namespace blazarr
