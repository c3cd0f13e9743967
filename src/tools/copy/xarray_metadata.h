// Translates the metadata that xarray reads, which the two formats spell differently.
//
//                 format 2                                       format 3
//   dimensions    the attribute `_ARRAY_DIMENSIONS`, or NCZarr's  `dimension_names`
//   the mask      the fill value, unless it is null               the attribute `_FillValue`
#pragma once

#include "blazarr/group.h"
#include "format/array_metadata.h"
#include "format/node_documents.h"
#include "node/dimension_names.h"

namespace blazarr {

// Returns nothing if the array has no dimension names that xarray could read.
std::optional<DimensionNames> dimensions_of(const NodeDocuments& documents,
                                            const ArrayMetadata& metadata);

// Moves the dimensions and the mask to where the other format has them. `target` has the source's
// attributes and fill value so far.
void translate_for_xarray(const ArrayMetadata& source, const DimensionNames& dimensions,
                          ArrayOptions& target);

}  // namespace blazarr
