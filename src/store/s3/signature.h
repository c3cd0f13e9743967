// AWS Signature Version 4.
#pragma once

#include <chrono>

#include "blazarr/remote.h"
#include "store/http/message.h"

namespace blazarr::remote {

// Signs `request`, with all the headers that it has. Its path and query must be canonical.
// `payload_hash` is the body's SHA-256 in hex, or "UNSIGNED-PAYLOAD".
void sign(Request& request, std::string_view payload_hash, const S3Credentials& credentials,
          std::string_view region, std::chrono::system_clock::time_point time,
          std::string_view service = "s3");

}  // namespace blazarr::remote
