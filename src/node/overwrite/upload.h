// Brings a node into a store that holds nothing but whole Zarr nodes, as Icechunk does.
#pragma once

#include "node/overwrite/replacement.h"

namespace blazarr {

// The node is built in a temporary folder, which goes with the result.
std::unique_ptr<Replacement> upload_to(const Location& target);

}  // namespace blazarr
