#include "store/s3/aws_profile.h"

#include <fmt/format.h>

#include "base/ascii.h"
#include "blazarr/errors.h"
#include "os/process.h"

namespace blazarr::remote {
namespace {

std::string aws_file(const char* variable, std::string_view name) {
  const std::string file = first_given({environment(variable), fmt::format("~/.aws/{}", name)});
  return file.starts_with("~/") ? environment("HOME") + file.substr(1) : file;
}

}  // namespace

AwsProfile::AwsProfile(std::string profile_name)
    : name(std::move(profile_name)),
      credentials_file(aws_file("AWS_SHARED_CREDENTIALS_FILE", "credentials")),
      config_file(aws_file("AWS_CONFIG_FILE", "config")) {}

// Where both files have a setting, the credentials file wins.
std::optional<ConfigSection> AwsProfile::read() const {
  std::optional<ConfigSection> section = read_section(credentials_file, "", name);
  std::optional<ConfigSection> config = read_section(config_file, "profile", name);
  if (section && config) section->merge(*config);
  return section ? section : config;
}

ConfigSection AwsProfile::require() const {
  if (std::optional<ConfigSection> section = read()) return *std::move(section);
  if (name == "default") return {};
  throw ArgumentError(fmt::format("the AWS profile '{}' is in neither {} nor {}", name,
                                  credentials_file, config_file));
}

std::string AwsProfile::endpoint(std::string_view service, bool must_exist) const {
  ConfigSection section = read().value_or(ConfigSection());
  const std::string ignore = first_given({environment("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"),
                                          section["ignore_configured_endpoint_urls"]});
  if (lower_case(ignore) == "true") return {};
  std::string variable = "AWS_ENDPOINT_URL_";
  for (const char c : service) variable += c >= 'a' ? static_cast<char>(c - 'a' + 'A') : c;
  std::string set = first_given({environment(variable.c_str()), environment("AWS_ENDPOINT_URL")});
  if (!set.empty()) return set;
  if (must_exist) section = require();
  const std::string& title = section["services"];
  if (title.empty()) return section["endpoint_url"];
  ConfigSection services = read_section(config_file, "services", title).value_or(ConfigSection());
  if (services.empty()) {
    throw ArgumentError(
        fmt::format("the AWS profile '{}' names the section [services {}], which {} lacks", name,
                    title, config_file));
  }
  return first_given({services[fmt::format("{}.endpoint_url", service)], section["endpoint_url"]});
}

bool is_region(std::string_view text) { return is_word(text, "-_"); }

std::string checked_region(std::string_view region) {
  if (region.empty() || is_region(region)) return first_given({region, "us-east-1"});
  throw ArgumentError("a region has only letters, digits, '-' and '_'");
}

std::string regional_domain(std::string_view region) {
  return fmt::format("{}.amazonaws.com{}", checked_region(region),
                     region.starts_with("cn-") ? ".cn" : "");
}

}  // namespace blazarr::remote
