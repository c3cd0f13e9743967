// Makes what was written without a sync survive a power cut. Only a local store needs that.
#pragma once

#include "blazarr/store.h"

namespace blazarr {

// Syncs the values of `keys`, and the names in `folders`. Unless `folders` is empty, it must
// include the folder of each key.
void sync_files(Store& store, std::span<const std::string> keys,
                std::span<const std::string> folders = {});

// Syncs all that any process has written to the file system that holds `folder`.
void sync_file_system(const Store& store, std::string_view folder);

}  // namespace blazarr
