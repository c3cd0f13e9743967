// A change to one key of a bucket. The protocol is in store/s3/conditional_write.cpp.
#pragma once

#include <memory>

#include "blazarr/store.h"
#include "store/bucket/bucket.h"

namespace blazarr::remote {

std::unique_ptr<Transaction> bucket_transaction(std::shared_ptr<Bucket> bucket,
                                                std::string_view key);

}  // namespace blazarr::remote
