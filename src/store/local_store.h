#pragma once

#include "blazarr/store.h"
#include "store/file_system.h"

namespace blazarr {

// As the public `local_store`, on a file system that must outlive the store and its snapshots.
std::shared_ptr<Store> local_store(const std::filesystem::path& root, bool read_only,
                                   FileSystem& system);

// Absolute, so that a change of the working folder does not move a store, and with no `.` part
// or final `/`. Throws `ArgumentError` for what is no path.
std::string absolute_path(const std::filesystem::path& path);

}  // namespace blazarr
