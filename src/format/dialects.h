// Other tools' spellings of array metadata.
#pragma once

#include "blazarr/json.h"

namespace blazarr {

// Respells an array's document as the specifications do, wherever its meaning is certain. It
// handles numbers and flags in quotes or as words, a list of one in place of its item, and the
// reverse. Anything invalid is left for the parser to refuse. For `has_netcdf_attribute`, see
// format/netcdf.h.
void standardize(Json& document, int zarr_format, bool has_netcdf_attribute);

}  // namespace blazarr
