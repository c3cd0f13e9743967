#pragma once

#include "blazarr/store.h"
#include "store/local/file.h"

namespace blazarr {

// As the public `local_store`, on a file system that must outlive the store and its snapshots.
std::shared_ptr<Store> local_store(const std::filesystem::path& root, bool read_only,
                                   FileSystem& system);

// The file system and the folder of a local store, valid as long as it is. Nothing for any other.
std::optional<FileContext> local_context(const Store& store);

// As `list_folder`, with the work files of a local store among the keys. Each is a writer's that is
// at work, or that was killed.
FolderListing list_with_leftovers(Store& store, std::string_view folder);

}  // namespace blazarr
