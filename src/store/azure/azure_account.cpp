#include "store/azure/azure_account.h"

#include <fmt/format.h>

#include <array>

#include "base/ascii.h"
#include "base/base64.h"
#include "blazarr/errors.h"
#include "os/process.h"
#include "store/azure/azure_identity.h"
#include "store/bucket/bucket.h"
#include "store/http/remote_store.h"

namespace blazarr::remote {
namespace {

// The settings of a connection string, by their names in lower case.
using AccountSettings = std::map<std::string, std::string>;

// An emulator has the account in its path, and Azure in its host. A custom domain has it nowhere.
std::string account_at(std::string_view endpoint) {
  const Url url = parse_endpoint(endpoint);
  std::string_view host = url.host;
  const std::string_view name = take_until(host, '.');
  if (host.starts_with("blob.") || host.starts_with("dfs.")) return std::string(name);
  return url.path.substr(url.path.rfind('/') + 1);
}

AccountSettings parse_connection_string(std::string_view text) {
  AccountSettings settings;
  while (!text.empty()) {
    std::string_view value = trimmed(take_until(text, ';'));
    if (value.empty()) continue;
    if (value.find('=') == std::string_view::npos)
      throw ArgumentError("Azure's connection string is not a list of NAME=VALUE");
    const std::string name = lower_case(trimmed(take_until(value, '=')));
    settings[name] = trimmed(value);
  }
  if (settings.contains("usedevelopmentstorage")) {
    throw ArgumentError(
        "in place of UseDevelopmentStorage, give the emulator's whole connection string");
  }
  if (!settings.contains("accountname") && settings.contains("blobendpoint"))
    settings["accountname"] = account_at(settings["blobendpoint"]);
  return settings;
}

// Tokens go to this host, so it must be Azure's.
AccountSettings parse_host(std::string_view host) {
  constexpr std::array<std::string_view, 3> kDomains = {"core.windows.net", "core.chinacloudapi.cn",
                                                        "core.usgovcloudapi.net"};
  if (host.empty()) return {};
  const std::string_view name = take_until(host, '.');
  const std::string_view service = take_until(host, '.');
  if ((service != "dfs" && service != "blob") || std::ranges::count(kDomains, host) == 0) {
    throw ArgumentError(
        "an Azure URL is az://container/path, or "
        "abfss://container@account.dfs.core.windows.net/path");
  }
  return {{"accountname", std::string(name)}, {"endpointsuffix", std::string(host)}};
}

AccountSettings settings_in_environment() {
  AccountSettings settings =
      parse_connection_string(environment("AZURE_STORAGE_CONNECTION_STRING"));
  if (!settings.empty()) return settings;
  return {{"accountname", first_given({environment("AZURE_STORAGE_ACCOUNT_NAME"),
                                       environment("AZURE_STORAGE_ACCOUNT")})},
          {"accountkey", first_given({environment("AZURE_STORAGE_ACCOUNT_KEY"),
                                      environment("AZURE_STORAGE_KEY")})},
          {"sharedaccesssignature", environment("AZURE_STORAGE_SAS_TOKEN")}};
}

AccountSettings find_settings(std::string_view host, const RemoteOptions& options) {
  const AzureOptions& given = options.azure;
  AccountSettings settings = parse_host(lower_case(host));
  const auto add = [&](AccountSettings more) {
    const std::string& first = settings["accountname"];
    const std::string& second = more["accountname"];
    if (!first.empty() && !second.empty() && lower_case(first) != lower_case(second)) {
      throw ArgumentError(
          "the URL, `account_name` and `connection_string` must name the same Azure account");
    }
    for (const auto& [name, value] : more) settings[name] = first_given({settings[name], value});
  };
  add({{"accountname", given.account_name},
       {"accountkey", given.account_key},
       {"sharedaccesssignature", given.sas_token},
       {"blobendpoint", options.s3.endpoint_url}});
  add(parse_connection_string(given.connection_string));
  if (!given.connection_string.empty()) return settings;
  // The environment's secrets and endpoint are only for the account that it names.
  AccountSettings ambient = settings_in_environment();
  const std::string& name = settings["accountname"];
  const bool is_of_one_account =
      !ambient["accountname"].empty() || ambient.contains("blobendpoint");
  if (!name.empty() && is_of_one_account && name != ambient["accountname"]) return settings;
  if (names_credentials(given) || options.access_token || options.s3.anon) {
    ambient.erase("accountkey");
    ambient.erase("sharedaccesssignature");
  }
  add(ambient);
  return settings;
}

}  // namespace

AzureAccount AzureAccount::find(std::string_view host, const RemoteOptions& options) {
  if (options.s3.anon && (names_credentials(options.azure) || options.access_token)) {
    throw ArgumentError("give either the storage option `anon` or credentials");
  }
  AccountSettings settings = find_settings(host, options);
  AzureAccount account = {.name = settings["accountname"], .key = settings["accountkey"]};
  const bool needs_name = settings["blobendpoint"].empty() || !account.key.empty();
  if (needs_name && !is_word(account.name, "")) {
    throw ArgumentError(
        "an Azure URL needs the name of a storage account: set the storage option `account_name`, "
        "or AZURE_STORAGE_ACCOUNT_NAME");
  }
  account.endpoint = parse_endpoint(first_given(
      {settings["blobendpoint"],
       fmt::format("{}://{}.blob.{}", first_given({settings["defaultendpointsprotocol"], "https"}),
                   account.name, first_given({settings["endpointsuffix"], "core.windows.net"}))}));
  if (!from_base64(account.key)) throw ArgumentError("the key of an Azure account is not base64");
  if (!account.key.empty()) return account;
  const std::string_view sas = trimmed(settings["sharedaccesssignature"]);
  account.sas = percent_encode(sas.substr(sas.starts_with('?') ? 1 : 0), "%&=");
  if (account.sas.empty() && !options.s3.anon) account.tokens = azure_identity(options);
  return account;
}

}  // namespace blazarr::remote
