#include "store/azure/azure_identity.h"

#include <fmt/format.h>

#include "base/ascii.h"
#include "blazarr/errors.h"
#include "os/process.h"
#include "runtime/parallel.h"
#include "store/login/token_service.h"

namespace blazarr::remote {
namespace {

constexpr std::string_view kResource = "https://storage.azure.com";

// AZURE_TOKEN_CREDENTIALS may name one source, or a group: "prod" or "dev".
bool is_switched_on(std::string_view source, std::string_view group) {
  const std::string chosen = lower_case(trimmed(environment("AZURE_TOKEN_CREDENTIALS")));
  return chosen.empty() || chosen == source || chosen == group;
}

// An application that proves itself with a secret, or with the token in a file.
CredentialSource application(const RemoteOptions& options, const std::string& secret,
                             const std::string& token_file) {
  const std::string tenant = first_given({options.azure.tenant_id, environment("AZURE_TENANT_ID")});
  const std::string client = first_given({options.azure.client_id, environment("AZURE_CLIENT_ID")});
  if (!is_word(tenant, "-.") || client.empty()) {
    throw ArgumentError(
        "an Azure application needs `tenant_id` and `client_id`, or AZURE_TENANT_ID and "
        "AZURE_CLIENT_ID");
  }
  std::string url = first_given({environment("AZURE_AUTHORITY_HOST"), "login.microsoftonline.com"});
  url = fmt::format("{}{}{}{}/oauth2/v2.0/token", is_url(url) ? "" : "https://", url,
                    url.ends_with('/') ? "" : "/", tenant);
  const auto fetch = [url, client, secret, token_file,
                      service = TokenService("Microsoft Entra", options)] {
    Form form = {{"grant_type", "client_credentials"},
                 {"client_id", client},
                 {"scope", fmt::format("{}/.default", kResource)}};
    if (token_file.empty()) {
      form["client_secret"] = secret;
    } else {
      form["client_assertion_type"] = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
      form["client_assertion"] = read_credentials_file(token_file, "AZURE_FEDERATED_TOKEN_FILE");
    }
    return service.exchange(url, form);
  };
  return {.fetch = fetch, .identity = fmt::format("{} {} {} {}", url, client, secret, token_file)};
}

// App Service names its endpoint, and a virtual machine has the usual one.
CredentialSource managed_identity(const RemoteOptions& options) {
  if (!is_switched_on("managedidentitycredential", "prod")) return {};
  const std::string proof = environment("IDENTITY_HEADER");
  const std::string named = proof.empty() ? "" : environment("IDENTITY_ENDPOINT");
  const std::string host =
      first_given({environment("AZURE_POD_IDENTITY_AUTHORITY_HOST"), "http://169.254.169.254"});
  const std::string endpoint = first_given({named, host + "/metadata/identity/oauth2/token"});
  Form query = {{"api-version", named.empty() ? "2018-02-01" : "2019-08-01"},
                {"resource", std::string(kResource)}};
  const std::string client = first_given({options.azure.client_id, environment("AZURE_CLIENT_ID")});
  if (!client.empty()) query["client_id"] = client;
  const std::string url = endpoint + '?' + encode_query(query);
  const auto fetch = [url, endpoint, named, proof,
                      service =
                          TokenService::on_this_machine("Azure's managed identity", options)] {
    if (!named.empty()) return service.token_in(service.get(url, {{"x-identity-header", proof}}));
    // Without its header, the service answers 400 at once. A token can take it seconds.
    const std::optional<Response> greeting = service.probe(service.request("GET", endpoint));
    if (!greeting || greeting->status != 400) return Credentials();
    return service.token_in(service.get(url, {{"metadata", "true"}}));
  };
  return {.fetch = fetch, .identity = url};
}

// Empty if `az` is not installed.
Credentials login_of_az() {
  constexpr int kNotFound = 127;
  const TokenService service("`az`", {});
  const CommandResult result = run_command(
      fmt::format("az account get-access-token --output json --resource {} 2>/dev/null", kResource),
      [] { checkpoint(); });
  if (result.status == kNotFound) return {};
  if (result.status != 0) service.fail("it has no login: run `az login`");
  const Json answer = service.parse(result.output);
  return {.token = service.field(answer, "accessToken"),
          .expiry = parse_time(text_in(answer, "expires_on"))};
}

CredentialSource ambient_identity(const RemoteOptions& options) {
  const std::string secret = environment("AZURE_CLIENT_SECRET");
  if (!secret.empty() && is_switched_on("environmentcredential", "prod"))
    return application(options, secret, "");
  const std::string file = environment("AZURE_FEDERATED_TOKEN_FILE");
  if (!file.empty() && is_switched_on("workloadidentitycredential", "prod"))
    return application(options, "", file);
  CredentialSource managed = managed_identity(options);
  if (!is_switched_on("azureclicredential", "dev")) return managed;
  const auto fetch = [first = std::move(managed.fetch)] {
    try {
      if (Credentials found = first ? first() : Credentials(); !is_empty(found)) return found;
    } catch (const StoreError&) {
      // A virtual machine need not have an identity.
      if (Credentials found = login_of_az(); !is_empty(found)) return found;
      throw;
    }
    return login_of_az();
  };
  return {.fetch = fetch,
          .identity = fmt::format("az {} {}", managed.identity, environment("PATH"))};
}

}  // namespace

CredentialSource azure_identity(const RemoteOptions& options) {
  if (options.access_token) return token_source(options.access_token);
  if (!options.azure.client_secret.empty())
    return application(options, options.azure.client_secret, "");
  CredentialSource source = ambient_identity(options);
  source.is_deferred = true;
  return source;
}

}  // namespace blazarr::remote
