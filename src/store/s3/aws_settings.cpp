#include "store/s3/aws_settings.h"

#include <fmt/format.h>

#include <array>
#include <cerrno>

#include "base/ascii.h"
#include "blazarr/errors.h"
#include "os/process.h"
#include "store/s3/aws_credentials.h"

namespace blazarr::remote {
namespace {

CredentialSource checked(std::function<Credentials()> fetch) {
  return {.fetch = [fetch = std::move(fetch)] {
    Credentials fresh = fetch();
    if (!fresh.key.empty() && !fresh.secret.empty()) return fresh;
    throw StoreError(EACCES, "the credentials lack a key or a secret");
  }};
}

CredentialSource fixed(Credentials credentials, std::string_view names) {
  if (credentials.key.empty() || credentials.secret.empty()) {
    throw ArgumentError(fmt::format("{} must both be set", names));
  }
  return {.fetch = [credentials = std::move(credentials)] { return credentials; }};
}

CredentialSource keys_in_environment() {
  return fixed({.key = environment("AWS_ACCESS_KEY_ID"),
                .secret = environment("AWS_SECRET_ACCESS_KEY"),
                .token = environment("AWS_SESSION_TOKEN")},
               "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
}

// The files are read again each time, since tools renew the keys in them.
CredentialSource keys_in_profile(const AwsProfile& profile) {
  return checked([profile] {
    ConfigSection section = profile.read().value_or(ConfigSection());
    return Credentials{.key = section["aws_access_key_id"],
                       .secret = section["aws_secret_access_key"],
                       .token = section["aws_session_token"]};
  });
}

CredentialSource from_profile(const AwsProfile& profile, const RemoteOptions& options, int depth);

// The credentials with which a profile assumes its role.
// NOLINTNEXTLINE(misc-no-recursion): the depth is limited
CredentialSource source_of_role(const AwsProfile& profile, ConfigSection section,
                                const RemoteOptions& options, int depth) {
  constexpr int kMostRoles = 16;
  const auto refuse = [&](std::string_view fault) {
    throw ArgumentError(fmt::format("the AWS profile '{}' {}", profile.name, fault));
  };
  if (section.contains("mfa_serial")) {
    refuse("needs an MFA code: get keys with `aws configure export-credentials`");
  }
  if (const std::string& name = section["source_profile"]; !name.empty()) {
    if (depth == kMostRoles) refuse("is its own source, through `source_profile`");
    const AwsProfile source(name);
    if (source.require().contains("aws_access_key_id")) return keys_in_profile(source);
    CredentialSource found = from_profile(source, options, depth + 1);
    if (!found.fetch) refuse("has a `source_profile` without credentials");
    return found;
  }
  const std::string kind = lower_case(section["credential_source"]);
  if (kind == "environment") return keys_in_environment();
  if (kind != "ecscontainer" && kind != "ec2instancemetadata") {
    refuse("has a `role_arn`, and no `source_profile` or known `credential_source`");
  }
  CredentialSource found = kind == "ecscontainer" ? container_credentials(options)
                                                  : instance_credentials(section, options);
  if (!found.fetch) refuse("has a `credential_source` that is absent or switched off");
  return found;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is limited
CredentialSource from_profile(const AwsProfile& profile, const RemoteOptions& options, int depth) {
  const ConfigSection section = profile.require();
  if (section.contains("web_identity_token_file"))
    return web_identity_role(profile, section, options);
  if (section.contains("role_arn")) {
    return assumed_role(profile, section, source_of_role(profile, section, options, depth),
                        options);
  }
  const bool uses_environment = depth == 0 && options.s3.profile.empty();
  if (const std::string file = environment("AWS_WEB_IDENTITY_TOKEN_FILE");
      uses_environment && !file.empty()) {
    return web_identity_role(profile,
                             {{"web_identity_token_file", file},
                              {"role_arn", environment("AWS_ROLE_ARN")},
                              {"role_session_name", environment("AWS_ROLE_SESSION_NAME")}},
                             options);
  }
  if (section.contains("aws_access_key_id")) return keys_in_profile(profile);
  if (section.contains("sso_account_id")) return sso_credentials(profile, section, options);
  if (section.contains("credential_process"))
    return process_credentials(section.at("credential_process"));
  return {};
}

CredentialSource find_credentials(const RemoteOptions& options, const AwsProfile& profile) {
  const S3Options& s3 = options.s3;
  const bool has_keys = !s3.key.empty() || !s3.secret.empty() || !s3.token.empty();
  if (std::ranges::count(std::array{s3.anon, has_keys, bool{s3.credentials}}, true) > 1) {
    throw ArgumentError("give only one of the storage options `anon`, `key` and `credentials`");
  }
  if (s3.anon) return {};
  if (s3.credentials) return checked(s3.credentials);
  if (has_keys)
    return fixed({.key = s3.key, .secret = s3.secret, .token = s3.token},
                 "the storage options `key` and `secret`");
  if (s3.profile.empty() && !environment("AWS_ACCESS_KEY_ID").empty()) return keys_in_environment();
  CredentialSource source = from_profile(profile, options, 0);
  if (!source.fetch) source = container_credentials(options);
  return source.fetch ? source : instance_credentials(profile.require(), options);
}

}  // namespace

CredentialSource apply_aws_settings(RemoteOptions& options) {
  S3Options& s3 = options.s3;
  const AwsProfile profile(first_given(
      {s3.profile, environment("AWS_DEFAULT_PROFILE"), environment("AWS_PROFILE"), "default"}));
  ConfigSection section = profile.read().value_or(ConfigSection());
  s3.region_name = first_given({s3.region_name, environment("AWS_REGION"),
                                environment("AWS_DEFAULT_REGION"), section["region"]});
  options.verify =
      first_given({options.verify, environment("AWS_CA_BUNDLE"), section["ca_bundle"]});
  CredentialSource source = find_credentials(options, profile);
  if (s3.endpoint_url.empty()) s3.endpoint_url = profile.endpoint("s3", !s3.anon);
  return source;
}

}  // namespace blazarr::remote
