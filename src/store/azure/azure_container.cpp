#include "store/azure/azure_container.h"

#include <fmt/format.h>

#include <cerrno>

#include "base/base64.h"
#include "blazarr/errors.h"
#include "os/process.h"
#include "store/azure/azure_account.h"
#include "store/azure/shared_key.h"
#include "store/http/remote_store.h"
#include "store/http/xml.h"
#include "store/key.h"
#include "store/local/file.h"

namespace blazarr::remote {
namespace {

// All blocks of a blob need names of one length, and this is that of Azure's Python SDK.
std::string block_name(const std::string& upload, std::int64_t number) {
  return to_base64(fmt::format("{}{:032}", upload, number));
}

// A name that XML cannot hold is percent-encoded.
std::vector<std::string> names_in(const Xml& page, std::string_view element) {
  std::vector<std::string> names =
      page.select(fmt::format("/*/Blobs/{}/Name[not(@Encoded='true')]", element).c_str());
  for (const std::string& name :
       page.select(fmt::format("/*/Blobs/{}/Name[@Encoded='true']", element).c_str())) {
    names.push_back(percent_decode(name));
  }
  return names;
}

std::vector<std::string> secrets_of(const AzureAccount& account) {
  std::string_view signature = account.sas;
  signature.remove_prefix(std::min(signature.find("sig="), signature.size()));
  take_until(signature, '=');
  signature = take_until(signature, '&');
  return {account.key, std::string(signature), percent_decode(signature)};
}

class AzureContainer final : public Bucket {
 public:
  AzureContainer(Place place, const RemoteOptions& options, AzureAccount account)
      : Bucket(std::move(place), options, account.tokens, secrets_of(account)),
        account_(std::move(account)) {
    has_suffix_ranges = false;
  }
  AzureContainer(const AzureContainer& other, std::string_view folder)
      : Bucket(other, folder), account_(other.account_) {}

  std::string bucket_identity() const override { return "az:" + url().text() + '/'; }

  std::shared_ptr<Bucket> at(std::string_view folder) const override {
    return std::make_shared<AzureContainer>(*this, folder);
  }

  Page list_page(std::string_view folder, bool recursive, const std::string& from) override {
    Call call = {.key = folder,
                 .is_for_bucket = true,
                 .query = {{"restype", "container"}, {"comp", "list"}},
                 .result = "EnumerationResults"};
    if (const std::string start = prefix() + folder_prefix(folder); !start.empty())
      call.query["prefix"] = start;
    if (!recursive) call.query["delimiter"] = "/";
    if (!from.empty()) call.query["marker"] = from;
    const Xml xml(send_or_fail("list", call).text);
    // An account with a hierarchical namespace lists its folders as blobs too.
    Page page = {{names_in(xml, "Blob[not(Properties/ResourceType='directory')]"),
                  names_in(xml, "BlobPrefix")},
                 {}};
    if (std::string next = xml.text("NextMarker"); !next.empty()) page.next = std::move(next);
    return page;
  }

  bool copy(std::string_view from, std::string_view to, Headers headers) override {
    headers["x-ms-copy-source"] = signed_url_of({.key = from}).text();
    Response response = send({.method = "PUT", .key = to, .headers = std::move(headers)});
    for (Backoff backoff; response.ok() && response.header("x-ms-copy-status") == "pending";
         backoff.wait()) {
      FirstDownload nothing({});
      response = send({.key = to, .receiver = &nothing});
    }
    return response.ok() && response.header("x-ms-copy-status") == "success";
  }

  Headers object_headers(const std::string& history) const override {
    return {{std::string(kAzureHistoryHeader), history}};
  }
  Headers put_headers() const override { return {{"x-ms-blob-type", "BlockBlob"}}; }

  Headers condition(WriteRequest /*request*/, std::string_view key,
                    const RemoteObject* base) override {
    if (base == nullptr) return {{"if-none-match", "*"}};
    if (!base->etag().empty()) return {{"if-match", base->etag()}};
    throw StoreError(
        EIO, "the server gives no ETag, without which writers could undo each other's changes",
        name(), key);
  }

  // A commit discards the blocks that other writers have sent, whose lists are then invalid.
  bool is_conflict(const Response& response) const override {
    const std::string& code = response.error_code;
    return code == "ConditionNotMet" || code == "BlobAlreadyExists" || code == "InvalidBlockList";
  }

  // Blocks need no announcement. Those that are never committed expire after a week.
  void begin_upload(PartedUpload& upload) override { upload.id = random_token(); }

  std::map<std::string, std::string> part_query(const std::string& id,
                                                std::int64_t number) const override {
    return {{"comp", "block"}, {"blockid", block_name(id, number)}};
  }

  Response complete_upload(const PartedUpload& upload, Headers condition) override {
    std::string xml = R"(<?xml version="1.0" encoding="utf-8"?><BlockList>)";
    for (const auto& part : upload.parts)
      xml += xml_element("Latest", block_name(upload.id, part.first));
    xml += "</BlockList>";
    condition.insert(upload.headers.begin(), upload.headers.end());
    return send({.method = "PUT",
                 .key = upload.key,
                 .query = {{"comp", "blocklist"}},
                 .headers = std::move(condition),
                 .body = Body::of(xml)});
  }

 private:
  Url url() const {
    Url url = account_.endpoint;
    url.path += '/' + bucket_name();
    return url;
  }

  Url signed_url_of(const Call& call) const {
    Url whole = url_of(call, url());
    if (!account_.sas.empty()) whole.query += (whole.query.empty() ? "" : "&") + account_.sas;
    return whole;
  }

  void prepare(const Call& call, Request& request) override {
    request.url = signed_url_of(call);
    request.headers["x-ms-version"] = "2021-08-06";
    add_bearer_token(call, request);
    if (!account_.key.empty())
      sign_with_shared_key(request, call.query, account_.name, account_.key);
  }

  bool adapt_to(const Request& request, const Response& refusal) override {
    const Credentials sent = bearer_token_of(request);
    const std::string& code = refusal.error_code;
    const bool wants_login =
        refusal.status == 403 || code == "ResourceNotFound" || code == "PublicAccessNotPermitted";
    return (refusal.status == 401 ||
            (is_empty(sent) ? wants_login : code == "AuthenticationFailed")) &&
           login().replace(sent);
  }

  bool lacks_credentials() const override {
    return account_.key.empty() && account_.sas.empty() && Bucket::lacks_credentials();
  }

  AzureAccount account_;
};

}  // namespace

std::shared_ptr<Bucket> azure_container(std::string_view place, const RemoteOptions& options) {
  if (names_credentials(options.s3) || !options.s3.object_headers.empty())
    throw ArgumentError("S3's options do not apply to an az:// URL");
  std::string_view host = take_until(place, '/');
  const std::string_view container = take_until(host, '@');
  return std::make_shared<AzureContainer>(
      Bucket::Place::parse("az", fmt::format("{}/{}", container, place)), options,
      AzureAccount::find(host, options));
}

}  // namespace blazarr::remote
