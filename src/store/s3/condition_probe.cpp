#include "store/s3/condition_probe.h"

#include <fmt/format.h>

#include <cerrno>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/function_ref.h"
#include "blazarr/errors.h"
#include "os/fork.h"
#include "os/process.h"
#include "store/bucket/multipart_upload.h"
#include "store/key.h"

namespace blazarr::remote {
namespace {

constexpr std::string_view kProbeName = ".blazarr-probe";
constexpr std::string_view kWrongEtag = "\"00000000000000000000000000000000\"";

enum class Answer : std::uint8_t { kAccepted, kConditionFailed, kNotUnderstood };

// The object of a probe. It keeps track of what it has left in the bucket.
class ProbeObject {
 public:
  ProbeObject(S3Bucket& bucket, std::string_view folder)
      : bucket_(bucket), key_(folder_prefix(folder).append(kProbeName)) {
    const std::size_t shared_name = key_.size();
    key_ += '-' + random_token();
    is_own_ = erase({}).ok();
    if (!is_own_) key_.resize(shared_name);
  }
  ProbeObject(const ProbeObject&) = delete;
  ProbeObject& operator=(const ProbeObject&) = delete;

  ~ProbeObject() {
    if (generation_ != fork_generation()) return;
    try {
      remove(true);
    } catch (...) {  // NOLINT(bugprone-empty-catch): the failure that led here is the one to report
    }
  }

  // Whether this process alone uses the object, and can delete it.
  bool is_own() const { return is_own_; }

  // Makes sure that the object exists, and returns its ETag.
  const std::string& etag() {
    if (!etag_) {
      const Response response = put({});
      if (!response.ok()) bucket_.fail_to("write", key_, response);
    }
    return etag_.value();
  }

  // Makes the next call of `etag` write the object anew.
  void forget_etag() { etag_.reset(); }

  Answer try_write(WriteRequest request, const Headers& condition) {
    constexpr int kMaxTries = 10;
    for (int tries = 1;; ++tries) {
      const Response response = send(request, condition);
      if (response.ok()) return Answer::kAccepted;
      // These say nothing of the condition: another write was under way, or a refusal before this
      // one has ended the upload.
      const bool is_unclear = response.status == 409 || response.error_code == "NoSuchUpload";
      if (is_unclear && tries < kMaxTries) {
        upload_.reset();
        continue;
      }
      if (response.status == 400 || response.status == 501) return Answer::kNotUnderstood;
      if (!is_unclear && (response.status == 412 || response.status == 404)) {
        return Answer::kConditionFailed;
      }
      bucket_.fail_to("write", key_, response);
    }
  }

  Response erase(const Headers& condition, bool is_cleanup = false) {
    Response response = bucket_.send(
        {.method = "DELETE", .key = key_, .headers = condition, .is_cleanup = is_cleanup});
    if (condition.empty() && response.key_not_found()) response.status = 204;
    if (response.ok()) {
      etag_.reset();
      may_exist_ = false;
      note_version(response);
    }
    return response;
  }

  // Leaves nothing in the bucket, as far as the server allows.
  void remove(bool is_cleanup) {
    upload_.reset();
    if (!is_own_) return;
    if (may_exist_) erase({}, is_cleanup);
    // The last version is a delete marker, which must stay if any other does.
    if (has_unknown_version_ && !versions_.empty()) versions_.pop_back();
    for (; !versions_.empty(); versions_.erase(versions_.begin())) {
      const Response response = bucket_.send({.method = "DELETE",
                                              .key = key_,
                                              .query = {{"versionId", versions_.front()}},
                                              .is_cleanup = is_cleanup});
      if (!response.ok()) break;
    }
    versions_.clear();
  }

 private:
  Response send(WriteRequest request, const Headers& condition) {
    if (request == WriteRequest::kPut) return put(condition);
    return request == WriteRequest::kDelete ? erase(condition) : complete_upload(condition);
  }

  Response put(const Headers& condition) {
    Headers headers = bucket_.object_headers({});
    headers.insert(condition.begin(), condition.end());
    Response response = write([&] {
      return bucket_.send({.method = "PUT", .key = key_, .headers = std::move(headers)});
    });
    if (response.ok()) etag_ = response.header("etag");
    return response;
  }

  Response complete_upload(const Headers& condition) {
    if (!upload_) {
      upload_.emplace(bucket_, key_, bucket_.object_headers({}));
      auto part = std::make_unique<UploadBuffer>(kKiB, kKiB);
      part->append(bytes_of("-"));
      upload_->send(1, std::move(part));
    }
    Response response = write([&] { return upload_->complete(condition); });
    if (response.ok()) {
      upload_.reset();
      etag_.reset();
    }
    return response;
  }

  // Until its response has come, a request may have done anything.
  Response write(FunctionRef<Response()> request) {
    may_exist_ = true;
    const bool had_unknown_version = std::exchange(has_unknown_version_, true);
    Response response = request();
    has_unknown_version_ = had_unknown_version || response.is_repeat;
    if (response.ok()) note_version(response);
    return response;
  }

  void note_version(const Response& response) {
    const std::string_view version = response.header("x-amz-version-id");
    if (version.empty()) return;
    // Where versioning is suspended, each version is called "null".
    std::erase(versions_, version);
    versions_.emplace_back(version);
  }

  S3Bucket& bucket_;
  std::string key_;
  bool is_own_ = false;
  bool may_exist_ = false;
  // Nothing unless the object is known to exist with that tag.
  std::optional<std::string> etag_;
  // The ids of the object's versions, delete markers included, the oldest first.
  std::vector<std::string> versions_;
  // Whether a write may have made a version whose response never came.
  bool has_unknown_version_ = false;
  std::optional<MultipartUpload> upload_;
  std::uint64_t generation_ = fork_generation();
};

class ConditionProbe {
 public:
  ConditionProbe(S3Bucket& bucket, WriteRequest request, std::string_view folder)
      : request_(request), object_(bucket, folder) {}

  ConditionSupport run() {
    ConditionSupport found = {.if_match = Support::kRefused, .if_none_match = Support::kRefused};
    // No DELETE is sent with If-None-Match.
    if (request_ == WriteRequest::kDelete) found.if_none_match = Support::kEnforced;
    // Where If-Match passes for an absent key, this makes the object too.
    found.notices_deletion = notices_deletion(Support::kEnforced);
    for (int round = 0; round < 2; ++round) {
      if (!is_enforced(found.if_none_match)) found.if_none_match = test_if_none_match();
      if (!is_enforced(found.if_match)) found.if_match = test_if_match();
      object_.forget_etag();
    }
    if (found.if_match == Support::kEnforcedIfUnquoted) {
      found.notices_deletion = request_ == WriteRequest::kPut && object_.is_own() &&
                               object_.erase({}).ok() && notices_deletion(found.if_match);
    }
    object_.remove(false);
    return found;
  }

 private:
  bool accepts_if_match(std::string_view etag, Support form) {
    if (form == Support::kEnforcedIfUnquoted) etag = unquoted(etag);
    return object_.try_write(request_, {{"if-match", std::string(etag)}}) == Answer::kAccepted;
  }

  // The object must be absent.
  bool notices_deletion(Support form) {
    return request_ == WriteRequest::kPut && object_.is_own() &&
           !accepts_if_match(kWrongEtag, form);
  }

  Support test_if_none_match() {
    object_.etag();
    const Answer answer = object_.try_write(request_, {{"if-none-match", "*"}});
    if (answer == Answer::kConditionFailed) return Support::kEnforced;
    return answer == Answer::kAccepted ? Support::kIgnored : Support::kRefused;
  }

  Support test_if_match() {
    Support fault = Support::kRefused;
    for (const Support form : {Support::kEnforced, Support::kEnforcedIfUnquoted}) {
      const std::string etag = object_.etag();
      if (accepts_if_match(kWrongEtag, form)) {
        fault = Support::kIgnored;
      } else if (!etag.empty() && accepts_if_match(etag, form)) {
        return form;
      }
    }
    return fault;
  }

  WriteRequest request_;
  ProbeObject object_;
};

}  // namespace

ConditionSupport probe_conditions(S3Bucket& bucket, WriteRequest request, std::string_view key) {
  for (std::string_view folder;; folder = parent_of(key)) {
    try {
      return ConditionProbe(bucket, request, folder).run();
    } catch (const StoreError& error) {
      if (error.code() == EACCES && folder != parent_of(key)) continue;
      throw StoreError(
          error.code(),
          fmt::format("{}. That was for '{}', which tests whether the server keeps the conditions "
                      "of writes",
                      error.cause(), kProbeName),
          bucket.name(), key);
    }
  }
}

bool is_probe_key(std::string_view key) {
  std::string_view name = key.substr(folder_prefix(parent_of(key)).size());
  if (!name.starts_with(kProbeName)) return false;
  name.remove_prefix(kProbeName.size());
  return name.empty() || name.starts_with('-');
}

}  // namespace blazarr::remote
