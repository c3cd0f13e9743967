// The `Replacement` for a store that holds only whole Zarr nodes. See replacement.h.
#pragma once

#include "node/overwrite/replacement.h"

namespace blazarr {

// Destroying the result removes its temporary folder, unless an upload has failed.
std::unique_ptr<Replacement> make_upload_replacement(const Location& target);

}  // namespace blazarr
