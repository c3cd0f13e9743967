#include "store/s3/bucket.h"

#include <fmt/format.h>

#include <atomic>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "base/base64.h"
#include "blazarr/errors.h"
#include "os/fork.h"
#include "store/http/digest.h"
#include "store/http/remote_store.h"
#include "store/http/xml.h"
#include "store/key.h"
#include "store/s3/credential_cache.h"
#include "store/s3/signature.h"

namespace blazarr::remote {
namespace {

// A region is checked because it becomes part of a host's name.
bool is_region(std::string_view text) { return is_word(text, "-_"); }

// A dot would not match the certificate of AWS's hosts.
bool fits_in_host(std::string_view bucket) {
  return is_word(bucket, "-") && lower_case(bucket) == bucket;
}

std::optional<Url> parse_endpoint(const std::string& text) {
  if (text.empty()) return std::nullopt;
  Url url = parse_folder_url(text, "`endpoint_url`");
  if (url.login.empty() && url.query.empty()) return url;
  throw ArgumentError("`endpoint_url` cannot have a login or a query");
}

std::string folder_name(std::string_view scheme, std::string_view bucket, std::string_view folder) {
  return fmt::format("{}://{}{}{}", scheme, bucket, folder.empty() ? "" : "/", folder);
}

bool refuses_credentials(const Response& response) {
  const std::string& code = response.error_code;
  return code == "ExpiredToken" || code == "TokenRefreshRequired" || code == "InvalidToken" ||
         code == "InvalidTokenId" || code == "InvalidAccessKeyId";
}

// A bucket with Object Lock wants Content-MD5. On AWS, that error has no code of its own.
bool asks_for_checksum(const Response& response) {
  return response.status == 400 &&
         (response.error_code == "MissingContentMD5" ||
          lower_case(response.error_message).find("content-md5") != std::string::npos);
}

// The key, token and region that a request was signed with. They are empty if it was not signed.
struct Signer {
  explicit Signer(const Request& request) {
    if (const auto found = request.headers.find("x-amz-security-token");
        found != request.headers.end()) {
      token = found->second;
    }
    const auto found = request.headers.find("authorization");
    if (found == request.headers.end()) return;
    std::string_view text = found->second;
    take_until(text, '=');
    key = take_until(text, '/');
    take_until(text, '/');
    region = take_until(text, '/');
  }

  std::string_view key, token, region;
};

}  // namespace

struct Bucket::Shared {
  Shared(std::string_view url_scheme, std::string name, const RemoteOptions& options)
      : scheme(url_scheme),
        bucket(std::move(name)),
        endpoint(parse_endpoint(options.s3.endpoint_url)),
        is_virtual_host(options.s3.virtual_host.value_or(!endpoint && fits_in_host(bucket))),
        requester_pays(options.s3.requester_pays),
        unsafe_writes(options.s3.unsafe_writes),
        lacks_credentials(!options.s3.anon && !options.s3.credentials),
        part_size(options.s3.part_size),
        object_headers(user_headers(options.s3.object_headers)),
        region(first_given({options.s3.region_name, "us-east-1"})) {
    if (!is_region(region)) throw ArgumentError("a region has only letters, digits, '-' and '_'");
    if (part_size < 5 * kMiB || part_size > kGiB) {
      throw ArgumentError("the storage option `part_size` must be from 5 MiB to 1 GiB");
    }
    if (options.s3.credentials) credentials.emplace(options.s3.credentials);
    for (const auto& header : options.headers) header_values.push_back(header.second);
  }

  std::string scheme;
  std::string bucket;
  // Nothing for AWS, whose address depends on the region.
  std::optional<Url> endpoint;
  bool is_virtual_host;
  bool requester_pays;
  bool unsafe_writes;
  bool lacks_credentials;
  std::uint64_t part_size;
  Headers object_headers;
  std::vector<std::string> header_values;
  std::optional<CredentialCache> credentials;
  // A checksum costs a pass over each value, so it is sent only once the server has asked for one.
  std::atomic<bool> wants_checksum = false;
  // Guarded by the `LeafLock` of this struct, since a server may correct the region.
  std::string region;
};

Bucket::Place Bucket::parse_place(std::string_view text) {
  Place place = {.bucket = std::string(take_until(text, '/')), .folder = {}};
  // The error does not repeat an invalid name, which may be a login.
  if (!is_word(place.bucket, "-._") || !is_valid_key(place.bucket)) {
    throw ArgumentError("a bucket's name has only letters, digits, '-', '.' and '_'");
  }
  while (!text.empty()) place.folder = join_path(place.folder, take_until(text, '/'));
  check_folder(place.folder, place.bucket);
  return place;
}

Bucket::Bucket(std::string_view scheme, std::string_view place, const RemoteOptions& options)
    : Bucket(scheme, parse_place(place), options) {}

Bucket::Bucket(std::string_view scheme, const Place& place, const RemoteOptions& options)
    : Client(folder_name(scheme, place.bucket, place.folder), options),
      shared_(std::make_shared<Shared>(scheme, place.bucket, options)),
      prefix_(folder_prefix(place.folder)) {}

Bucket::Bucket(const Bucket& other, std::string_view folder)
    : Client(folder_name(other.shared_->scheme, other.shared_->bucket, folder), other),
      shared_(other.shared_),
      prefix_(folder_prefix(folder)) {}

std::uint64_t Bucket::part_size() const { return shared_->part_size; }

const Headers& Bucket::object_headers() const { return shared_->object_headers; }

bool Bucket::allows_unsafe_writes() const { return shared_->unsafe_writes; }

// Hosts of amazonaws.com that do not start with "s3." are the servers of AWS's customers.
bool Bucket::is_on_aws() const {
  if (!shared_->endpoint) return true;
  const std::string& host = shared_->endpoint->host;
  return host.starts_with("s3.") &&
         (host.ends_with(".amazonaws.com") || host.ends_with(".amazonaws.com.cn"));
}

std::string Bucket::identity() const { return bucket_identity() + prefix_; }

std::string Bucket::bucket_identity() const {
  return fmt::format("s3:{}/{}/", shared_->endpoint ? shared_->endpoint->text() : "",
                     shared_->bucket);
}

std::string Bucket::region() const {
  const LeafLock lock(shared_.get());
  return shared_->region;
}

Url Bucket::url() const {
  Url url = shared_->endpoint.value_or(Url{.scheme = "https"});
  if (!shared_->endpoint) {
    const std::string in = region();
    url.host = fmt::format("s3.{}.amazonaws.com{}", in, in.starts_with("cn-") ? ".cn" : "");
  }
  if (shared_->is_virtual_host) {
    url.host = shared_->bucket + '.' + url.host;
  } else {
    url.path += '/' + shared_->bucket;
  }
  return url;
}

std::string Bucket::copy_source(std::string_view key) const {
  return percent_encode(fmt::format("/{}/{}{}", shared_->bucket, prefix_, key), "/");
}

void Bucket::prepare(const Call& call, Request& request) {
  request.url = url();
  if (!call.is_for_bucket)
    request.url.path += '/' + percent_encode(prefix_ + std::string(call.key), "/");
  if (request.url.path.empty()) request.url.path = "/";
  request.url.query = canonical_query(call.query);
  if (shared_->requester_pays) request.headers["x-amz-request-payer"] = "requester";
  if (call.method == "PUT" && shared_->wants_checksum &&
      !call.headers.contains("x-amz-copy-source")) {
    request.headers["content-md5"] = to_base64(md5(request.body));
  }
  if (!shared_->credentials) return;
  // TLS already protects the body, which saves the pass that hashes it.
  const bool is_protected = call.method == "PUT" && request.url.scheme == "https";
  const std::string hash = is_protected ? "UNSIGNED-PAYLOAD" : hex(sha256(request.body));
  const S3Credentials credentials =
      call.is_cleanup ? shared_->credentials->latest() : shared_->credentials->get();
  sign(request, hash, credentials, region(), std::chrono::system_clock::now());
}

bool Bucket::adapt_to(const Request& request, const Response& refusal) {
  const Signer signer(request);
  if (shared_->credentials && refuses_credentials(refusal)) {
    shared_->credentials->discard(signer.key, signer.token);
    const S3Credentials fresh = shared_->credentials->get();
    return fresh.key != signer.key || fresh.token != signer.token;
  }
  if (request.method == "PUT" && !request.headers.contains("content-md5") &&
      asks_for_checksum(refusal)) {
    shared_->wants_checksum = true;
    return true;
  }
  if (refusal.status != 301 && refusal.status != 307 && refusal.status != 400) return false;
  const std::string named =
      first_given({refusal.header("x-amz-bucket-region"), Xml(refusal.text).text("Region")});
  if (!is_region(named)) return false;
  {
    const LeafLock lock(shared_.get());
    shared_->region = named;
  }
  return url().host != request.url.host || (shared_->credentials && named != signer.region);
}

std::string Bucket::explain(const Response& response) const {
  std::string text = Client::explain(response);
  std::vector<std::string> secrets = shared_->header_values;
  if (shared_->credentials) {
    const S3Credentials latest = shared_->credentials->latest();
    secrets.insert(secrets.end(), {latest.key, latest.secret, latest.token});
  }
  const std::string& message = response.error_message;
  const bool leaks_secret = std::ranges::any_of(secrets, [&](const std::string& secret) {
    return !secret.empty() && message.find(secret) != std::string::npos;
  });
  if (!message.empty() && !leaks_secret) text += fmt::format(" ({:.300})", message);
  if (shared_->lacks_credentials && response.status == 403) text += ". No credentials were found";
  return text;
}

RemoteOptions with_google_settings(RemoteOptions options) {
  // gcsfs asks for anonymous access with `token="anon"`.
  if (options.s3.token == "anon") options.s3.token.clear();
  if (names_credentials(options.s3)) {
    throw ArgumentError(
        "gs:// reads public buckets, without credentials. For a private one, pass one of "
        "zarr-python's stores");
  }
  options.s3.anon = true;
  options.s3.endpoint_url =
      first_given({options.s3.endpoint_url, "https://storage.googleapis.com"});
  return options;
}

}  // namespace blazarr::remote
