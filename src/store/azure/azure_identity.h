// Tokens of Microsoft Entra, found in the order of Azure's `DefaultAzureCredential`: a service
// principal, a workload identity, a managed identity, and the login of `az`.
#pragma once

#include "store/login/login.h"

namespace blazarr::remote {

// Throws `ArgumentError`.
CredentialSource azure_identity(const RemoteOptions& options);

}  // namespace blazarr::remote
