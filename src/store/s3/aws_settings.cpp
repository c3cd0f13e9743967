#include "store/s3/aws_settings.h"

#include <fmt/format.h>

#include <array>

#include "base/ascii.h"
#include "blazarr/errors.h"
#include "os/process.h"
#include "store/s3/ini_file.h"

namespace blazarr::remote {
namespace {

std::string aws_file(const char* variable, std::string_view name) {
  const std::string file = first_given({environment(variable), fmt::format("~/.aws/{}", name)});
  return file.starts_with("~/") ? environment("HOME") + file.substr(1) : file;
}

struct Profile {
  std::string name;
  std::string credentials_file = aws_file("AWS_SHARED_CREDENTIALS_FILE", "credentials");
  std::string config_file = aws_file("AWS_CONFIG_FILE", "config");

  // Where both files have a setting, the credentials file wins.
  std::optional<ConfigSection> read() const {
    std::optional<ConfigSection> section = read_section(credentials_file, "", name);
    std::optional<ConfigSection> config = read_section(config_file, "profile", name);
    if (section && config) section->merge(*config);
    return section ? section : config;
  }

  // Only the default profile need not exist.
  ConfigSection require() const {
    if (std::optional<ConfigSection> section = read()) return *std::move(section);
    if (name == "default") return {};
    throw ArgumentError(fmt::format("the AWS profile '{}' is in neither {} nor {}", name,
                                    credentials_file, config_file));
  }
};

S3Credentials credentials_in(ConfigSection section) {
  return {.key = section["aws_access_key_id"],
          .secret = section["aws_secret_access_key"],
          .token = section["aws_session_token"]};
}

std::function<S3Credentials()> fixed(S3Credentials credentials, std::string_view names) {
  if (credentials.key.empty() || credentials.secret.empty()) {
    throw ArgumentError(fmt::format("{} must both be set", names));
  }
  return [credentials = std::move(credentials)] { return credentials; };
}

std::function<S3Credentials()> from_profile(const Profile& profile) {
  const ConfigSection section = profile.require();
  const bool has_keys = section.contains("aws_access_key_id");
  for (const std::string way : {"role_arn", "sso_session", "sso_start_url", "credential_process"}) {
    if (!section.contains(way) || (has_keys && way != "role_arn")) continue;
    throw ArgumentError(fmt::format(
        "the AWS profile '{}' gets its credentials by `{}`. Pass the storage option `credentials`, "
        "such as `boto3.Session().get_credentials().get_frozen_credentials`, or else `anon`",
        profile.name, way));
  }
  if (!has_keys) return {};
  // The files are read again each time, since tools renew the keys in them.
  return [profile] { return credentials_in(profile.read().value_or(ConfigSection())); };
}

std::function<S3Credentials()> find_credentials(const S3Options& options, const Profile& profile) {
  const bool has_keys = !options.key.empty() || !options.secret.empty() || !options.token.empty();
  if (std::ranges::count(std::array{options.anon, has_keys, bool{options.credentials}}, true) > 1) {
    throw ArgumentError("give only one of the storage options `anon`, `key` and `credentials`");
  }
  if (options.anon || options.credentials) return options.credentials;
  if (has_keys) {
    return fixed({.key = options.key, .secret = options.secret, .token = options.token},
                 "the storage options `key` and `secret`");
  }
  S3Credentials set = {.key = environment("AWS_ACCESS_KEY_ID"),
                       .secret = environment("AWS_SECRET_ACCESS_KEY"),
                       .token = environment("AWS_SESSION_TOKEN")};
  if (set.key.empty() || !options.profile.empty()) return from_profile(profile);
  return fixed(std::move(set), "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
}

// Returns "" for AWS itself. A mistake in the settings throws, or the data would go to AWS.
std::string find_endpoint(const S3Options& options, const Profile& profile, ConfigSection section) {
  if (!options.endpoint_url.empty()) return options.endpoint_url;
  const std::string ignore = first_given({environment("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"),
                                          section["ignore_configured_endpoint_urls"]});
  if (lower_case(ignore) == "true") return {};
  std::string set =
      first_given({environment("AWS_ENDPOINT_URL_S3"), environment("AWS_ENDPOINT_URL")});
  if (!set.empty()) return set;
  if (!options.anon) section = profile.require();
  const std::string& name = section["services"];
  if (name.empty()) return section["endpoint_url"];
  ConfigSection services =
      read_section(profile.config_file, "services", name).value_or(ConfigSection());
  if (services.empty()) {
    throw ArgumentError(
        fmt::format("the AWS profile '{}' names the section [services {}], which {} lacks",
                    profile.name, name, profile.config_file));
  }
  return first_given({services["s3.endpoint_url"], section["endpoint_url"]});
}

}  // namespace

RemoteOptions with_aws_settings(RemoteOptions options) {
  S3Options& s3 = options.s3;
  const Profile profile = {.name = first_given({s3.profile, environment("AWS_DEFAULT_PROFILE"),
                                                environment("AWS_PROFILE"), "default"})};
  ConfigSection section = profile.read().value_or(ConfigSection());
  s3.credentials = find_credentials(s3, profile);
  s3.region_name = first_given({s3.region_name, environment("AWS_REGION"),
                                environment("AWS_DEFAULT_REGION"), section["region"]});
  s3.endpoint_url = find_endpoint(s3, profile, section);
  options.verify =
      first_given({options.verify, environment("AWS_CA_BUNDLE"), section["ca_bundle"]});
  return options;
}

}  // namespace blazarr::remote
