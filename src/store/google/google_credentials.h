// Google's application default credentials.
#pragma once

#include "store/login/login.h"

namespace blazarr::remote {

// `token` is that storage option, as gcsfs takes it. Throws `ArgumentError`.
CredentialSource google_credentials(const std::string& token, const RemoteOptions& options);

}  // namespace blazarr::remote
