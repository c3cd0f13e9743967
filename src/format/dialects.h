// Other tools' spellings of array metadata.
#pragma once

#include "blazarr/json.h"

namespace blazarr {

// Respells an array's document as the specifications do, wherever its meaning is certain: numbers
// and flags in quotes or as words, a list of one as its item, and the reverse. What is wrong is
// left for the parser to refuse. `has_netcdf_attribute` is explained in format/netcdf.h.
void standardize(Json& document, int zarr_format, bool has_netcdf_attribute);

}  // namespace blazarr
