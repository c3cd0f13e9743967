// Lets tests open a zip store on a file system of their own.
#pragma once

#include "blazarr/store.h"
#include "os/file_system.h"

namespace blazarr {

// As the public `zip_store`, on a file system that must outlive the store and its snapshots.
std::shared_ptr<Store> zip_store(const std::filesystem::path& file, ZipMode mode,
                                 FileSystem& system);

}  // namespace blazarr
