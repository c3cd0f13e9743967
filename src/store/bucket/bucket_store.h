// A folder in a bucket as a store.
#pragma once

#include "store/bucket/bucket.h"

namespace blazarr::remote {

std::shared_ptr<Store> bucket_store(const std::shared_ptr<Bucket>& bucket, bool read_only);

}  // namespace blazarr::remote
