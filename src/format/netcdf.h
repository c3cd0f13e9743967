// Where the arrays of netcdf-c (NCZarr) mean something else than the same words do in Zarr.
#pragma once

#include "blazarr/json.h"
#include "format/node_documents.h"

namespace blazarr {

// Whether an array has the attribute that netCDF adds outside its "pure Zarr" mode.
bool has_netcdf_attribute(const Json& v2_attributes);

// Whether the meaning of a node's documents depends on who wrote them, and they do not say. A
// library that rewrote them, as zarr-python does to consolidate, may have removed the signs.
bool may_hide_netcdf(const NodeDocuments& node);

// If netCDF wrote this `.zarray`, as its form or `has_attribute` shows, says the same in Zarr's
// terms. The codecs' settings must still be as they were stored.
void translate_netcdf(Json& zarray, bool has_attribute);

}  // namespace blazarr
