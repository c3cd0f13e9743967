// A folder in a bucket as a store.
#pragma once

#include "blazarr/remote.h"

namespace blazarr::remote {

// `place` is what follows `s3://` or `gs://`.
std::shared_ptr<Store> s3_store(std::string_view place, bool read_only,
                                const RemoteOptions& options);
std::shared_ptr<Store> google_store(std::string_view place, const RemoteOptions& options);

}  // namespace blazarr::remote
