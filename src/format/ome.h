// The attributes of OME-Zarr groups.
//
// Version 0.4, in format 2, has its fields among the attributes, and most carry a version. Version
// 0.5, in format 3, has them in the attribute `ome`, with one version for all.
#pragma once

#include "blazarr/image.h"

namespace blazarr {

inline constexpr std::string_view kSpaceAxis = "space";
inline constexpr std::string_view kTimeAxis = "time";
inline constexpr std::string_view kChannelAxis = "channel";

inline std::string_view ome_version_of(int zarr_format) { return zarr_format == 3 ? "0.5" : "0.4"; }

// The object that holds the fields of either version.
const Json& ome_fields(const Json& attributes);
const Json& ome_fields(Json&&) = delete;

// The type that goes with an axis's name, or nothing if the name is not a usual one.
std::string_view usual_axis_type(std::string_view name);

// The entries of `multiscales` that are images of the version that goes with `zarr_format`.
std::vector<Image> images_of_format(const Json& attributes, int zarr_format);

// An entry of `multiscales`, with no version.
Json multiscale_to_json(const Image& image);

// Lays the fields of either version out as `zarr_format` has them. Some fields have names that
// other conventions use too, so the group's `name` tells whether they are OME's.
Json ome_attributes_for(int zarr_format, Json attributes, std::string_view name);

}  // namespace blazarr
