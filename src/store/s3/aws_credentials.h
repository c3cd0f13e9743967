// AWS's sources of temporary credentials. A `section` has the settings of a profile. These
// functions throw `ArgumentError`, and the sources `StoreError`.
#pragma once

#include "store/login/login.h"
#include "store/s3/aws_profile.h"

namespace blazarr::remote {

CredentialSource process_credentials(const std::string& command);
CredentialSource assumed_role(const AwsProfile& profile, ConfigSection section,
                              CredentialSource source, const RemoteOptions& options);
CredentialSource web_identity_role(const AwsProfile& profile, ConfigSection section,
                                   const RemoteOptions& options);
// From the token that `aws sso login` has cached, which is refreshed as AWS's tools do.
CredentialSource sso_credentials(const AwsProfile& profile, ConfigSection section,
                                 const RemoteOptions& options);

// These have no `fetch` if the environment names no such endpoint, or switches it off.
CredentialSource container_credentials(const RemoteOptions& options);
CredentialSource instance_credentials(ConfigSection section, const RemoteOptions& options);

}  // namespace blazarr::remote
