#include "store/google/google_credentials.h"

#include <fmt/format.h>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "base/base64.h"
#include "blazarr/errors.h"
#include "os/paths.h"
#include "os/process.h"
#include "store/address.h"
#include "store/http/digest.h"
#include "store/login/token_service.h"

namespace blazarr::remote {
namespace {

constexpr const char* kScope = "https://www.googleapis.com/auth/cloud-platform";

std::string to_base64_url(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

// Turns a credentials file of each type into a token.
class CredentialsFile {
 public:
  explicit CredentialsFile(const RemoteOptions& options) : service_("Google", options) {}

  Credentials log_in(std::string_view text) const {
    const Json outer = service_.parse(text);
    const Json* source = outer.find("source_credentials");
    Credentials token = log_in_directly(source != nullptr ? *source : outer);
    const std::string url = text_in(outer, "service_account_impersonation_url");
    if (url.empty()) return token;
    Json request = Json::object({{"scope", Json::array({Json(kScope)})}});
    if (const Json* delegates = outer.find("delegates")) request.set("delegates", *delegates);
    const Json answer = service_.post(url, request, {{"authorization", "Bearer " + token.token}});
    return {.token = service_.field(answer, "accessToken"),
            .expiry = parse_time(text_in(answer, "expireTime"))};
  }

 private:
  Credentials log_in_directly(const Json& file) const {
    const std::string type = text_in(file, "type");
    const std::string url = first_given({text_in(file, "token_uri"), text_in(file, "token_url"),
                                         "https://oauth2.googleapis.com/token"});
    if (type == "service_account") {
      return service_.exchange(url, {{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
                                     {"assertion", signed_claims(file, url)}});
    }
    if (type == "external_account") {
      return service_.exchange(
          url, {{"grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"},
                {"audience", service_.field(file, "audience")},
                {"scope", kScope},
                {"requested_token_type", "urn:ietf:params:oauth:token-type:access_token"},
                {"subject_token_type", service_.field(file, "subject_token_type")},
                {"subject_token", subject_token(file)}});
    }
    if (type != "authorized_user") refuse("their type");
    Form form = {{"grant_type", "refresh_token"}};
    for (const char* name : {"client_id", "client_secret", "refresh_token"})
      form[name] = service_.field(file, name);
    return service_.exchange(url, form);
  }

  std::string signed_claims(const Json& file, const std::string& audience) const {
    const std::time_t now = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
    const Json header =
        Json::object({{"alg", "RS256"}, {"typ", "JWT"}, {"kid", text_in(file, "private_key_id")}});
    const Json claims = Json::object({{"iss", service_.field(file, "client_email")},
                                      {"scope", kScope},
                                      {"aud", audience},
                                      {"iat", now},
                                      {"exp", now + 3600}});
    const std::string text = to_base64_url(header.dump()) + '.' + to_base64_url(claims.dump());
    return text + '.' + to_base64_url(rsa_sha256(service_.field(file, "private_key"), text));
  }

  // What another provider says of this workload, in a file or at a URL.
  std::string subject_token(const Json& file) const {
    const Json* source = file.find("credential_source");
    if (source == nullptr || source->find("environment_id") != nullptr ||
        source->find("executable") != nullptr) {
      refuse("their `credential_source`");
    }
    Headers headers;
    if (const Json* given = source->find("headers");
        given != nullptr && given->if_object() != nullptr) {
      for (const auto& member : *given->if_object())
        headers[lower_case(member.first)] = text_in(*given, member.first);
    }
    std::string text =
        source->find("file") != nullptr
            ? read_credentials_file(text_in(*source, "file"), "credential_source")
            : service_.send(service_.request("GET", service_.field(*source, "url"), headers));
    const Json* format = source->find("format");
    if (format == nullptr || text_in(*format, "type") != "json") return text;
    return service_.field(service_.parse(text), text_in(*format, "subject_token_field_name"));
  }

  [[noreturn]] void refuse(std::string_view what) const {
    service_.fail(
        fmt::format("the credentials cannot be used because of {}. Pass those of google-auth as "
                    "the storage option `credentials`",
                    what));
  }

  TokenService service_;
};

// The file is read again for each token, so that a new login counts.
CredentialSource from_file(const std::string& file, std::string setting,
                           const RemoteOptions& options) {
  return {.fetch =
              [file, setting = std::move(setting), login = CredentialsFile(options)] {
                return login.log_in(read_credentials_file(file, setting));
              },
          .identity = file + ' ' + read_file(file, kMiB).value_or("")};
}

CredentialSource from_metadata_server(const RemoteOptions& options) {
  if (lower_case(environment("NO_GCE_CHECK")) == "true") return {};
  const std::string host = first_given(
      {environment("GCE_METADATA_HOST"), environment("GCE_METADATA_IP"), "169.254.169.254"});
  const std::string root = fmt::format("http://{}/computeMetadata/v1/", host);
  const auto fetch = [root, service = TokenService::on_this_machine("Google's metadata server",
                                                                    options)] {
    const Headers headers = {{"metadata-flavor", "Google"}};
    const std::optional<Response> greeting = service.probe(service.request("GET", root, headers));
    if (!greeting || greeting->header("metadata-flavor") != "Google") return Credentials();
    return service.token_in(service.get(root + "instance/service-accounts/default/token", headers));
  };
  return {.fetch = fetch, .identity = root};
}

CredentialSource default_credentials(const RemoteOptions& options) {
  if (const std::string named = environment("GOOGLE_APPLICATION_CREDENTIALS"); !named.empty())
    return from_file(named, "GOOGLE_APPLICATION_CREDENTIALS", options);
  const std::string usual =
      first_given({environment("CLOUDSDK_CONFIG"), environment("HOME") + "/.config/gcloud"}) +
      "/application_default_credentials.json";
  return path_exists(usual) ? from_file(usual, usual, options) : from_metadata_server(options);
}

}  // namespace

CredentialSource google_credentials(const std::string& token, const RemoteOptions& options) {
  if (options.access_token) return token_source(options.access_token);
  const std::string given = first_given({options.google.credentials, token});
  if (given.empty() || given == "google_default" || given == "cloud") {
    CredentialSource source =
        given == "cloud" ? from_metadata_server(options) : default_credentials(options);
    source.is_deferred = true;
    return source;
  }
  if (trimmed(given).starts_with('{')) {
    return {.fetch = [given, login = CredentialsFile(options)] { return login.log_in(given); },
            .identity = given};
  }
  if (const std::string file = local_path(given); path_exists(file))
    return from_file(file, file, options);
  if (!options.google.credentials.empty() || given.ends_with(".json") || given == "browser" ||
      given == "cache") {
    throw ArgumentError("the storage option `token` names no credentials file that exists");
  }
  return token_source([given] { return AccessToken{given}; });
}

}  // namespace blazarr::remote
