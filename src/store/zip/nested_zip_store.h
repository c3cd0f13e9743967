// A zip file that is the value of a key, as on a server. It is read by ranges.
#pragma once

#include "blazarr/store.h"

namespace blazarr {

// Reads the directory.
std::shared_ptr<Store> nested_zip_store(const std::shared_ptr<Store>& store,
                                        const std::string& key);

}  // namespace blazarr
