// Makes what was written without a sync survive a power cut. Only a local store needs that.
#pragma once

#include "blazarr/store.h"

namespace blazarr {

// The values of `keys`, and the names in `folders`, which if there are any include those of the
// keys.
void sync_files(Store& store, std::span<const std::string> keys,
                std::span<const std::string> folders = {});

// All that anyone has written to the file system that has `folder`.
void sync_everything(const Store& store, std::string_view folder);

}  // namespace blazarr
