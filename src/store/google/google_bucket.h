// A bucket of Google Cloud Storage. Its XML API is S3's, but for logins and conditions.
#pragma once

#include "store/bucket/bucket.h"

namespace blazarr::remote {

// `place` is what follows `gs://`. Throws `ArgumentError`.
std::shared_ptr<Bucket> google_bucket(std::string_view place, RemoteOptions options);

}  // namespace blazarr::remote
