// Azure's Shared Key signature.
#pragma once

#include "store/http/message.h"

namespace blazarr::remote {

// Signs `request`, whose parameters are `query`, and adds its date. `key` is in base64.
void sign_with_shared_key(Request& request, const std::map<std::string, std::string>& query,
                          std::string_view account, std::string_view key);

}  // namespace blazarr::remote
