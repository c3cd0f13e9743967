#pragma once

#include "blazarr/store.h"
#include "store/file.h"

namespace blazarr {

// As the public `local_store`, on a file system that must outlive the store and its snapshots.
std::shared_ptr<Store> local_store(const std::filesystem::path& root, bool read_only,
                                   FileSystem& system);

// The file system and the folder of a local store, valid as long as it is. Nothing for any other.
std::optional<FileContext> local_context(const Store& store);

// Absolute, so that a change of the working folder does not move a store, and with no `.` part
// or final `/`. Throws `ArgumentError` for what is no path.
std::string absolute_path(const std::filesystem::path& path);

}  // namespace blazarr
