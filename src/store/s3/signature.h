// AWS Signature Version 4, as S3 takes it.
#pragma once

#include <chrono>

#include "blazarr/remote.h"
#include "store/http/message.h"

namespace blazarr::remote {

// The query string, encoded and ordered as a signature needs it.
std::string canonical_query(const std::map<std::string, std::string>& query);

// Signs `request`, with all the headers that it has. Its path and query must be canonical.
// `payload_hash` is the body's SHA-256 in hex, or "UNSIGNED-PAYLOAD".
void sign(Request& request, std::string_view payload_hash, const S3Credentials& credentials,
          std::string_view region, std::chrono::system_clock::time_point time);

}  // namespace blazarr::remote
