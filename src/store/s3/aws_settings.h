// Completes S3's options from the AWS environment variables and profile files, and chooses the
// source of credentials as AWS's own tools do. No program is run yet, and no server is asked.
#pragma once

#include "store/login/login.h"

namespace blazarr::remote {

// Throws `ArgumentError`.
CredentialSource apply_aws_settings(RemoteOptions& options);

}  // namespace blazarr::remote
