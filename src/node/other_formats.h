// Recognises what people take for a Zarr store and is something else, so that errors can say what.
#pragma once

#include <optional>
#include <string>

#include "blazarr/store.h"

namespace blazarr {

// A sentence, if a local path is a file or leads through one.
std::optional<std::string> describe_file(const Store& store, std::string_view path);

// A sentence, if a folder with these contents is another format's.
std::optional<std::string> describe_folder(const FolderListing& listing);

// For a place with no node: throws `NodeNotFoundError` with either of those, or with what the name
// of a remote path suggests. It makes no request.
void refuse_other_format(Store& store, std::string_view path);

}  // namespace blazarr
