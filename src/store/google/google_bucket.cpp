#include "store/google/google_bucket.h"

#include <cerrno>

#include "blazarr/errors.h"
#include "os/process.h"
#include "store/google/google_credentials.h"
#include "store/http/remote_store.h"
#include "store/s3/s3_bucket.h"

namespace blazarr::remote {
namespace {

class GoogleBucket final : public S3Bucket {
 public:
  GoogleBucket(const Place& place, const RemoteOptions& options, CredentialSource source)
      : S3Bucket(place, options, std::move(source)),
        payer_(options.s3.requester_pays ? options.google.project : "") {}
  GoogleBucket(const GoogleBucket& other, std::string_view folder)
      : S3Bucket(other, folder), payer_(other.payer_) {}

  std::shared_ptr<Bucket> at(std::string_view folder) const override {
    return std::make_shared<GoogleBucket>(*this, folder);
  }

  std::vector<std::string> erase_together(std::string_view /*folder*/,
                                          std::vector<std::string> keys) override {
    return keys;
  }

  bool copy(std::string_view from, std::string_view to, Headers headers) override {
    return copy_as("x-goog-", from, to, std::move(headers));
  }

  Headers object_headers(const std::string& history) const override {
    return {{std::string(kGoogleHistoryHeader), history}};
  }

  Headers condition(WriteRequest /*request*/, std::string_view key,
                    const RemoteObject* base) override {
    const std::string generation = base != nullptr ? base->generation() : "0";
    if (is_word(generation, "")) return {{"x-goog-if-generation-match", generation}};
    throw StoreError(
        EIO,
        "the server gives no generation, without which writers could undo each other's changes",
        name(), key);
  }

  void check_conditions(std::string_view /*key*/) override {}
  bool may_undo_deletion() const override { return false; }
  bool has_conditional_uploads() const override { return false; }

 private:
  void prepare(const Call& call, Request& request) override {
    request.url = url_of(call, url());
    if (!payer_.empty()) request.headers["x-goog-user-project"] = payer_;
    add_bearer_token(call, request);
  }

  bool adapt_to(const Request& request, const Response& refusal) override {
    const Credentials sent = bearer_token_of(request);
    return (refusal.status == 401 || (refusal.status == 403 && is_empty(sent))) &&
           login().replace(sent);
  }

  std::string payer_;
};

}  // namespace

std::shared_ptr<Bucket> google_bucket(std::string_view place, RemoteOptions options) {
  S3Options& s3 = options.s3;
  // gcsfs asks for anonymous access with `token="anon"`.
  if (s3.token == "anon") s3.anon = !std::exchange(s3.token, {}).empty();
  const std::string token = std::exchange(s3.token, {});
  if (names_credentials(s3) || names_credentials(options.azure) || !s3.object_headers.empty()) {
    throw ArgumentError(
        "these options do not apply to a gs:// URL. With HMAC keys, use s3:// and `endpoint_url`");
  }
  if (s3.requester_pays && options.google.project.empty())
    throw ArgumentError("`requester_pays` needs the storage option `project`");
  std::string emulator = environment("STORAGE_EMULATOR_HOST");
  if (!emulator.empty() && !is_url(emulator)) emulator.insert(0, "http://");
  s3.endpoint_url = first_given({s3.endpoint_url, emulator, "https://storage.googleapis.com"});
  CredentialSource source = s3.anon ? CredentialSource() : google_credentials(token, options);
  source.is_deferred = source.is_deferred && !s3.requester_pays;
  return std::make_shared<GoogleBucket>(Bucket::Place::parse("gs", place), options,
                                        std::move(source));
}

}  // namespace blazarr::remote
