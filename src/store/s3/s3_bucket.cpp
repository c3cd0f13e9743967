#include "store/s3/s3_bucket.h"

#include <fmt/format.h>

#include <atomic>
#include <cerrno>

#include "base/ascii.h"
#include "base/base64.h"
#include "blazarr/errors.h"
#include "os/fork.h"
#include "store/http/digest.h"
#include "store/http/remote_store.h"
#include "store/http/xml.h"
#include "store/key.h"
#include "store/s3/aws_profile.h"
#include "store/s3/aws_settings.h"
#include "store/s3/signature.h"

namespace blazarr::remote {
namespace {

// A dot would not match the certificate of AWS's hosts.
bool fits_in_host(std::string_view bucket) {
  return is_word(bucket, "-") && lower_case(bucket) == bucket;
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

struct S3Bucket::Shared {
  Shared(std::string_view bucket, const S3Options& options)
      : endpoint(options.endpoint_url.empty()
                     ? std::nullopt
                     : std::optional(parse_endpoint(options.endpoint_url))),
        is_virtual_host(options.virtual_host.value_or(!endpoint && fits_in_host(bucket))),
        requester_pays(options.requester_pays),
        unsafe_writes(options.unsafe_writes),
        object_headers(user_headers(options.object_headers)),
        region(checked_region(options.region_name)) {}

  // Nothing for AWS, whose address depends on the region.
  std::optional<Url> endpoint;
  bool is_virtual_host;
  bool requester_pays;
  bool unsafe_writes;
  Headers object_headers;
  // A checksum costs a pass over each value, so it is sent only once the server has asked for one.
  std::atomic<bool> wants_checksum = false;
  // Guarded by the `LeafLock` of this struct, since a server may correct the region.
  std::string region;
};

S3Bucket::S3Bucket(const Place& place, const RemoteOptions& options, CredentialSource source)
    : Bucket(place, options, std::move(source)),
      shared_(std::make_shared<Shared>(place.bucket, options.s3)) {}

std::shared_ptr<Bucket> S3Bucket::at(std::string_view folder) const {
  return std::make_shared<S3Bucket>(*this, folder);
}

Headers S3Bucket::object_headers(const std::string& history) const {
  Headers headers = shared_->object_headers;
  if (!history.empty()) headers.emplace(kS3HistoryHeader, history);
  return headers;
}

bool S3Bucket::allows_unsafe_writes() const { return shared_->unsafe_writes; }

// Hosts of amazonaws.com that do not start with "s3." are the servers of AWS's customers.
bool S3Bucket::is_on_aws() const {
  if (!shared_->endpoint) return true;
  const std::string& host = shared_->endpoint->host;
  return host.starts_with("s3.") &&
         (host.ends_with(".amazonaws.com") || host.ends_with(".amazonaws.com.cn"));
}

std::string S3Bucket::bucket_identity() const {
  return fmt::format("s3:{}/{}/", shared_->endpoint ? shared_->endpoint->text() : "",
                     bucket_name());
}

std::string S3Bucket::region() const {
  const LeafLock lock(shared_.get());
  return shared_->region;
}

Url S3Bucket::url() const {
  Url url = shared_->endpoint.value_or(Url{.scheme = "https"});
  if (!shared_->endpoint) url.host = "s3." + regional_domain(region());
  if (shared_->is_virtual_host) {
    url.host = bucket_name() + '.' + url.host;
  } else {
    url.path += '/' + bucket_name();
  }
  return url;
}

void S3Bucket::prepare(const Call& call, Request& request) {
  request.url = url_of(call, url());
  if (shared_->requester_pays) request.headers["x-amz-request-payer"] = "requester";
  if (call.method == "PUT" && shared_->wants_checksum &&
      !call.headers.contains("x-amz-copy-source")) {
    request.headers["content-md5"] = to_base64(md5(request.body));
  }
  const Credentials credentials = login().credentials_for(call);
  if (is_empty(credentials)) return;
  // TLS already protects the body, which saves the pass that hashes it.
  const bool is_protected = call.method == "PUT" && request.url.scheme == "https";
  const std::string hash = is_protected ? "UNSIGNED-PAYLOAD" : hex(sha256(request.body));
  sign(request, hash, credentials, region(), std::chrono::system_clock::now());
}

bool S3Bucket::adapt_to(const Request& request, const Response& refusal) {
  const Signer signer(request);
  if (signer.key.empty() ? refusal.status == 403 : refuses_credentials(refusal)) {
    return login().replace({.key = std::string(signer.key), .token = std::string(signer.token)});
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
  return url().host != request.url.host || (!signer.key.empty() && named != signer.region);
}

Bucket::Page S3Bucket::list_page(std::string_view folder, bool recursive, const std::string& from) {
  Call call = {.key = folder,
               .is_for_bucket = true,
               .query = {{"list-type", "2"},
                         {"encoding-type", "url"},
                         {"prefix", prefix() + folder_prefix(folder)}},
               .result = "ListBucketResult"};
  if (!recursive) call.query["delimiter"] = "/";
  if (!from.empty()) call.query["continuation-token"] = from;
  const Xml xml(send_or_fail("list", call).text);
  const auto names = [&](const char* child, const char* field) {
    std::vector<std::string> found = xml.texts(child, field);
    if (xml.text("EncodingType") != "url") return found;
    for (std::string& text : found) {
      std::ranges::replace(text, '+', ' ');
      text = percent_decode(text);
    }
    return found;
  };
  Page page = {{names("Contents", "Key"), names("CommonPrefixes", "Prefix")}, {}};
  if (xml.text("IsTruncated") == "true") page.next = xml.text("NextContinuationToken");
  return page;
}

std::vector<std::string> S3Bucket::erase_together(std::string_view folder,
                                                  std::vector<std::string> keys) {
  std::vector<std::string> left;
  std::string xml = "<Delete><Quiet>true</Quiet>";
  for (const std::string& key : keys) {
    if (const std::string whole = prefix() + key; fits_in_xml(whole)) {
      xml += "<Object>" + xml_element("Key", whole) + "</Object>";
    } else {
      left.push_back(key);
    }
  }
  if (left.size() == keys.size()) return left;
  xml += "</Delete>";
  const Response response = send({.method = "POST",
                                  .key = folder,
                                  .is_for_bucket = true,
                                  .query = {{"delete", ""}},
                                  .headers = {{"content-md5", to_base64(md5(xml))}},
                                  .body = Body::of(xml),
                                  .result = "DeleteResult"});
  // Not every server has this request, and a DELETE of each key gives a better error.
  return response.ok() && Xml(response.text).texts("Error", "Key").empty() ? left : keys;
}

bool S3Bucket::copy(std::string_view from, std::string_view to, Headers headers) {
  return copy_as("x-amz-", from, to, std::move(headers));
}

bool S3Bucket::copy_as(std::string_view family, std::string_view from, std::string_view to,
                       Headers headers) {
  headers[fmt::format("{}copy-source", family)] =
      percent_encode(fmt::format("/{}/{}{}", bucket_name(), prefix(), from), "/");
  headers[fmt::format("{}metadata-directive", family)] = "REPLACE";
  const Response response = send({.method = "PUT", .key = to, .headers = std::move(headers)});
  // A server that knows no copies answers 200 too, for having stored an empty value.
  return response.ok() && Xml(response.text).root() == "CopyObjectResult";
}

void S3Bucket::begin_upload(PartedUpload& upload) {
  const Response response = send_or_fail("write", {.method = "POST",
                                                   .key = upload.key,
                                                   .query = {{"uploads", ""}},
                                                   .headers = upload.headers,
                                                   .result = "InitiateMultipartUploadResult"});
  upload.id = Xml(response.text).text("UploadId");
  if (upload.id.empty())
    throw StoreError(EIO, "the server gave an upload no name", name(), upload.key);
}

std::map<std::string, std::string> S3Bucket::part_query(const std::string& id,
                                                        std::int64_t number) const {
  return {{"partNumber", std::to_string(number)}, {"uploadId", id}};
}

Response S3Bucket::complete_upload(const PartedUpload& upload, Headers condition) {
  std::string xml = "<CompleteMultipartUpload>";
  for (const auto& [number, etag] : upload.parts) {
    xml += "<Part>" + xml_element("PartNumber", std::to_string(number)) +
           xml_element("ETag", etag) + "</Part>";
  }
  xml += "</CompleteMultipartUpload>";
  return send({.method = "POST",
               .key = upload.key,
               .query = {{"uploadId", upload.id}},
               .headers = std::move(condition),
               .body = Body::of(xml),
               .result = "CompleteMultipartUploadResult"});
}

void S3Bucket::abort_upload(const PartedUpload& upload) {
  send({.method = "DELETE",
        .key = upload.key,
        .query = {{"uploadId", upload.id}},
        .is_cleanup = true});
}

std::shared_ptr<Bucket> s3_bucket(std::string_view place, RemoteOptions options) {
  if (names_credentials(options.azure) || options.access_token)
    throw ArgumentError("these credentials do not apply to an s3:// URL");
  const Bucket::Place parsed = Bucket::Place::parse("s3", place);
  CredentialSource source = apply_aws_settings(options);
  return std::make_shared<S3Bucket>(parsed, options, std::move(source));
}

}  // namespace blazarr::remote
