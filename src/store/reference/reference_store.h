// kerchunk's references as a store.
#pragma once

#include "store/range/referenced_files.h"

namespace blazarr {

// Reads the JSON at `key`.
std::shared_ptr<Store> open_references(Store& store, const std::string& key,
                                       std::unique_ptr<ReferencedFiles> files);

}  // namespace blazarr
