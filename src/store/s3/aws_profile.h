// A profile in AWS's config and credentials files.
#pragma once

#include "store/s3/ini_file.h"

namespace blazarr::remote {

struct AwsProfile {
  // Finds the files by the environment.
  explicit AwsProfile(std::string profile_name);

  // Nothing if neither file has the profile.
  std::optional<ConfigSection> read() const;
  // Throws `ArgumentError` instead, unless this is the default profile.
  ConfigSection require() const;

  // The endpoint that the environment or the profile sets for a service, such as "sts". Empty for
  // AWS itself. A mistake in the settings throws `ArgumentError`, or the request would go to AWS.
  std::string endpoint(std::string_view service, bool must_exist) const;

  std::string name;
  std::string credentials_file;
  std::string config_file;
};

// A region is checked because it becomes part of a host's name.
bool is_region(std::string_view text);
// Returns "us-east-1" for "". Throws `ArgumentError`.
std::string checked_region(std::string_view region);
// The end of the host names in a region, such as "eu-west-1.amazonaws.com".
std::string regional_domain(std::string_view region);

}  // namespace blazarr::remote
