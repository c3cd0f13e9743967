#include "store/s3/aws_credentials.h"

#include <fmt/format.h>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "blazarr/errors.h"
#include "os/paths.h"
#include "os/process.h"
#include "runtime/parallel.h"
#include "store/http/digest.h"
#include "store/http/xml.h"
#include "store/login/token_service.h"
#include "store/s3/signature.h"

namespace blazarr::remote {
namespace {

Credentials keys_in(const TokenService& service, const Json& answer) {
  return {.key = service.field(answer, "AccessKeyId"),
          .secret = service.field(answer, "SecretAccessKey"),
          .token = first_given({text_in(answer, "SessionToken"), text_in(answer, "Token")}),
          .expiry = parse_time(text_in(answer, "Expiration"))};
}

std::string service_url(const AwsProfile& profile, std::string_view service, std::string_view host,
                        std::string_view region) {
  std::string url = profile.endpoint(service, false);
  while (url.ends_with('/')) url.pop_back();
  return url.empty() ? fmt::format("https://{}.{}", host, regional_domain(region)) : url;
}

// A request to the Security Token Service for a role.
class RoleRequest {
 public:
  RoleRequest(const AwsProfile& profile, ConfigSection& section, const RemoteOptions& options)
      : service_("STS", options),
        region_(checked_region(options.s3.region_name)),
        url_(service_url(profile, "sts", "sts", region_)),
        form_{{"Version", "2011-06-15"},
              {"RoleArn", section["role_arn"]},
              {"RoleSessionName", first_given({section["role_session_name"], "blazarr"})}} {
    if (section["role_arn"].empty())
      throw ArgumentError("a web identity needs AWS_ROLE_ARN or `role_arn`");
    if (section.contains("external_id")) form_["ExternalId"] = section["external_id"];
    if (section.contains("duration_seconds"))
      form_["DurationSeconds"] = section["duration_seconds"];
  }

  std::string identity() const { return url_ + '?' + encode_query(form_); }

  Credentials send(Form form, const Credentials& signer) const {
    form.insert(form_.begin(), form_.end());
    const std::string body = encode_query(form);
    Request request =
        service_.request("POST", url_, {{"content-type", "application/x-www-form-urlencoded"}});
    request.body = Body::of(body);
    if (!is_empty(signer))
      sign(request, hex(sha256(body)), signer, region_, std::chrono::system_clock::now(), "sts");
    const Xml xml(service_.send(request));
    Json answer = Json::object();
    for (const std::string name :
         {"AccessKeyId", "SecretAccessKey", "SessionToken", "Expiration"}) {
      for (const std::string& text : xml.select(("//Credentials/" + name).c_str()))
        answer.set(name, trimmed(text));
    }
    return keys_in(service_, answer);
  }

 private:
  TokenService service_;
  std::string region_;
  std::string url_;
  Form form_;
};

// The token in a file of `aws sso login`. A refresh may use up the old refresh token, so the file
// gets the new one.
std::string sso_token(const TokenService& service, const std::string& file,
                      const std::string& oidc_url) {
  constexpr std::chrono::minutes kRefreshMargin{5};
  Json cached = service.parse(read_file(file, kMiB).value_or("{}"));
  const auto now = std::chrono::system_clock::now();
  const auto expiry = parse_time(text_in(cached, "expiresAt")).value_or(now);
  if (expiry > now + kRefreshMargin) return service.field(cached, "accessToken");
  try {
    const Json fresh =
        service.post(oidc_url + "/token",
                     Json::object({{"grantType", "refresh_token"},
                                   {"clientId", service.field(cached, "clientId")},
                                   {"clientSecret", service.field(cached, "clientSecret")},
                                   {"refreshToken", service.field(cached, "refreshToken")}}));
    const std::chrono::seconds lifetime(
        parse_number<std::int32_t>(text_in(fresh, "expiresIn")).value_or(0));
    cached.set("accessToken", service.field(fresh, "accessToken"));
    cached.set("expiresAt", format_time(now + lifetime));
    cached.set("refreshToken",
               first_given({text_in(fresh, "refreshToken"), text_in(cached, "refreshToken")}));
    replace_private_file(file, cached.dump());
  } catch (const StoreError&) {
    if (expiry <= now) service.fail("the session is absent or has expired: run `aws sso login`");
  }
  return service.field(cached, "accessToken");
}

}  // namespace

CredentialSource process_credentials(const std::string& command) {
  const auto fetch = [command, service = TokenService("`credential_process`", {})] {
    const CommandResult result = run_command(command, [] { checkpoint(); });
    if (result.status != 0) service.fail(fmt::format("it exited with {}", result.status));
    const Json answer = service.parse(result.output);
    if (text_in(answer, "Version") != "1") service.fail("its `Version` is not 1");
    Credentials credentials = keys_in(service, answer);
    // Keys without an expiry last, and the program may ask the user something each time.
    if (!credentials.expiry)
      credentials.expiry = std::chrono::system_clock::now() + std::chrono::days(365);
    return credentials;
  };
  return {.fetch = fetch, .identity = "process " + command};
}

CredentialSource assumed_role(const AwsProfile& profile, ConfigSection section,
                              CredentialSource source, const RemoteOptions& options) {
  const RoleRequest role(profile, section, options);
  // A source without an identity is a pair of keys, and costs nothing to ask.
  const std::string signer = source.identity.empty() ? source.fetch().key : source.identity;
  return {.fetch =
              [role, fetch = std::move(source.fetch)] {
                return role.send({{"Action", "AssumeRole"}}, fetch());
              },
          .identity = role.identity() + ' ' + signer,
          .is_deferred = source.is_deferred};
}

CredentialSource web_identity_role(const AwsProfile& profile, ConfigSection section,
                                   const RemoteOptions& options) {
  const RoleRequest role(profile, section, options);
  const std::string file = section["web_identity_token_file"];
  const auto fetch = [role, file] {
    return role.send({{"Action", "AssumeRoleWithWebIdentity"},
                      {"WebIdentityToken", read_credentials_file(file, "web_identity_token_file")}},
                     {});
  };
  return {.fetch = fetch, .identity = role.identity() + ' ' + file};
}

CredentialSource sso_credentials(const AwsProfile& profile, ConfigSection section,
                                 const RemoteOptions& options) {
  const std::string session = section["sso_session"];
  if (!session.empty())
    section.merge(
        read_section(profile.config_file, "sso-session", session).value_or(ConfigSection()));
  for (const char* name : {"sso_start_url", "sso_region", "sso_role_name"}) {
    if (section[name].empty())
      throw ArgumentError(fmt::format("the AWS profile '{}' lacks `{}`", profile.name, name));
  }
  const std::string file = fmt::format("{}/.aws/sso/cache/{}.json", environment("HOME"),
                                       hex(sha1(first_given({session, section["sso_start_url"]}))));
  const std::string url = service_url(profile, "sso", "portal.sso", section["sso_region"]) +
                          "/federation/credentials?" +
                          encode_query({{"account_id", section["sso_account_id"]},
                                        {"role_name", section["sso_role_name"]}});
  const auto fetch = [file, url,
                      oidc_url = service_url(profile, "sso_oidc", "oidc", section["sso_region"]),
                      service = TokenService("AWS's SSO", options)] {
    const Json answer =
        service.get(url, {{"x-amz-sso_bearer_token", sso_token(service, file, oidc_url)}});
    const Json* role = answer.find("roleCredentials");
    if (role == nullptr) service.fail("it gives no `roleCredentials`");
    const auto milliseconds = parse_number<std::int64_t>(text_in(*role, "expiration")).value_or(0);
    return Credentials{.key = service.field(*role, "accessKeyId"),
                       .secret = service.field(*role, "secretAccessKey"),
                       .token = text_in(*role, "sessionToken"),
                       .expiry = parse_time(std::to_string(milliseconds / 1000))};
  };
  return {.fetch = fetch, .identity = url + ' ' + file};
}

CredentialSource container_credentials(const RemoteOptions& options) {
  const std::string relative = environment("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  const std::string url = relative.empty() ? environment("AWS_CONTAINER_CREDENTIALS_FULL_URI")
                                           : "http://169.254.170.2" + relative;
  if (url.empty()) return {};
  const std::string file = environment("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
  const std::string token = environment("AWS_CONTAINER_AUTHORIZATION_TOKEN");
  const auto fetch = [url, file, token,
                      service =
                          TokenService::on_this_machine("the container's endpoint", options)] {
    Headers headers;
    if (!file.empty() || !token.empty())
      headers["authorization"] =
          file.empty() ? token
                       : read_credentials_file(file, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    return keys_in(service, service.get(url, headers));
  };
  return {
      .fetch = fetch, .identity = fmt::format("{} {} {}", url, file, token), .is_deferred = true};
}

CredentialSource instance_credentials(ConfigSection section, const RemoteOptions& options) {
  if (lower_case(environment("AWS_EC2_METADATA_DISABLED")) == "true") return {};
  const std::string mode = first_given({environment("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"),
                                        section["ec2_metadata_service_endpoint_mode"]});
  std::string url = first_given(
      {environment("AWS_EC2_METADATA_SERVICE_ENDPOINT"), section["ec2_metadata_service_endpoint"],
       lower_case(mode) == "ipv6" ? "http://[fd00:ec2::254]" : "http://169.254.169.254"});
  url += url.ends_with('/') ? "latest" : "/latest";
  const auto fetch =
      [url, service = TokenService::on_this_machine("the instance's metadata service", options)] {
        const std::optional<Response> session = service.probe(service.request(
            "PUT", url + "/api/token", {{"x-aws-ec2-metadata-token-ttl-seconds", "60"}}));
        if (!session || !session->ok()) return Credentials();
        const Headers headers = {{"x-aws-ec2-metadata-token", session->text}};
        const std::string roles = url + "/meta-data/iam/security-credentials/";
        const std::optional<Response> role = service.probe(service.request("GET", roles, headers));
        if (!role || !role->ok()) return Credentials();
        return keys_in(service, service.get(roles + percent_encode(trimmed(role->text)), headers));
      };
  return {.fetch = fetch, .identity = url, .is_deferred = true};
}

}  // namespace blazarr::remote
