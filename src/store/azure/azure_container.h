// A container of Azure Blob Storage. Values are block blobs.
#pragma once

#include "store/bucket/bucket.h"

namespace blazarr::remote {

// `place` is what follows `az://`: "container/folder", or "container@host/folder". Throws
// `ArgumentError`.
std::shared_ptr<Bucket> azure_container(std::string_view place, const RemoteOptions& options);

}  // namespace blazarr::remote
