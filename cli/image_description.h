// What `info` says of a group that is an OME-Zarr image.
#pragma once

#include "blazarr/group.h"

namespace blazarr::cli {

// Returns null if the group is no image. Metadata that is wrong is told of, and is no error.
Json describe_image(const Group& group);
void print_image(const Json& described);

}  // namespace blazarr::cli
