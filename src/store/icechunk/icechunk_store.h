// One snapshot of an Icechunk repository as a store.
#pragma once

#include "blazarr/archive.h"
#include "store/range/referenced_files.h"

namespace blazarr::icechunk {

// Reads the snapshot's list of nodes. `folder` is the repository's, and `files` are for virtual
// chunks.
std::shared_ptr<Store> open_repository(std::shared_ptr<Store> store, const std::string& folder,
                                       const IcechunkVersion& version,
                                       std::unique_ptr<ReferencedFiles> files);

}  // namespace blazarr::icechunk
