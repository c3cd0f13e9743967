// Completes S3's options from the AWS environment variables and profile files, and nothing else:
// no program is run, and no server is asked.
#pragma once

#include "blazarr/remote.h"

namespace blazarr::remote {

// In the result, `s3.credentials` provides the credentials whatever their source, and is empty if
// there are none. Throws `ArgumentError`.
RemoteOptions with_aws_settings(RemoteOptions options);

}  // namespace blazarr::remote
