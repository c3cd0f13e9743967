// What the library needs of a local store beyond blazarr/store.h.
#pragma once

#include "blazarr/store.h"
#include "store/local/file.h"

namespace blazarr {

// As the public `local_store`, on a file system that must outlive the store and its snapshots.
std::shared_ptr<Store> local_store(const std::filesystem::path& root, bool read_only,
                                   FileSystem& system);

// The file system and root of a local store, valid while the store lives. Nothing for other stores.
std::optional<FileContext> local_context(const Store& store);

// As `list_folder`, but a local store's work files are among the keys. Each belongs to a writer
// that is still at work or was killed.
FolderListing list_with_work_files(Store& store, std::string_view folder);

}  // namespace blazarr
