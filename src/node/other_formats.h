// Recognises files and folders that people mistake for Zarr, so that an error can name them.
#pragma once

#include <optional>
#include <string>

#include "blazarr/store.h"

namespace blazarr {

// Returns a sentence for an error if a local path is a file, or leads through one.
std::optional<std::string> describe_file(const Store& store, std::string_view path);

// Returns a sentence for an error if a folder with these contents belongs to another format.
std::optional<std::string> describe_folder(const FolderListing& listing);

// Call this when `path` has no node. Throws `NodeNotFoundError` if another format is there. A
// remote path is judged by its name, with no request.
void refuse_other_format(Store& store, std::string_view path);

}  // namespace blazarr
