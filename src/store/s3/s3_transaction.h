// A change to one key of a bucket. The protocol is in conditional_write.h.
#pragma once

#include <memory>

#include "blazarr/store.h"
#include "store/s3/bucket.h"

namespace blazarr::remote {

std::unique_ptr<Transaction> s3_transaction(std::shared_ptr<Bucket> bucket, std::string_view key);

}  // namespace blazarr::remote
