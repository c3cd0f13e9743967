// Translates the metadata of netcdf-c (NCZarr), where some fields differ in meaning from Zarr's.
#pragma once

#include "blazarr/json.h"
#include "format/node_documents.h"

namespace blazarr {

// Whether an array has the attribute that netCDF adds outside its "pure Zarr" mode.
bool has_netcdf_attribute(const Json& v2_attributes);

// Whether the meaning of a node's documents depends on whether netCDF wrote them, and they show no
// sign of netCDF. A library that rewrote them, as zarr-python does to consolidate, may have removed
// the signs.
bool may_hide_netcdf(const NodeDocuments& node);

// Rewrites a `.zarray` in Zarr's terms if its form, or `has_attribute`, shows that netCDF wrote it.
// The codecs' settings must still be as they were stored.
void translate_netcdf(Json& zarray, bool has_attribute);

}  // namespace blazarr
