// Reads AWS's config and credentials files, as botocore does.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace blazarr::remote {

// A section's settings. A nested setting has both names, as in "s3.endpoint_url".
using ConfigSection = std::map<std::string, std::string>;

// The section `[<kind> <name>]`, or `[<name>]` if `kind` is empty. `[default]` is a "profile" too.
// Nothing if the file or the section is absent.
std::optional<ConfigSection> read_section(const std::string& file, std::string_view kind,
                                          std::string_view name);

}  // namespace blazarr::remote
