#include "store/s3/multipart_upload.h"

#include <cerrno>

#include "blazarr/errors.h"
#include "runtime/parallel.h"
#include "store/http/xml.h"

namespace blazarr::remote {

MultipartUpload::MultipartUpload(Bucket& bucket, std::string key, Headers headers)
    : bucket_(bucket), key_(std::move(key)) {
  const Response response =
      bucket.send_or_fail("write", {.method = "POST",
                                    .key = key_,
                                    .query = {{"uploads", ""}},
                                    .headers = std::move(headers),
                                    .result = "InitiateMultipartUploadResult"});
  id_ = Xml(response.text).text("UploadId");
  if (id_.empty()) throw StoreError(EIO, "the server gave an upload no name", bucket.name(), key_);
}

MultipartUpload::~MultipartUpload() {
  if (is_complete_ || generation_ != fork_generation()) return;
  try {
    bucket_.send(
        {.method = "DELETE", .key = key_, .query = {{"uploadId", id_}}, .is_cleanup = true});
  } catch (...) {  // NOLINT(bugprone-empty-catch): the failure that led here is the one to report
  }
}

void MultipartUpload::send(const std::vector<std::pair<std::int64_t, Body>>& parts) {
  constexpr std::int64_t kMaxParts = 10'000;
  for (const auto& part : parts) {
    if (part.first > kMaxParts) {
      throw LimitError("the value has too many parts: raise the storage option `part_size`",
                       bucket_.name(), key_);
    }
    etags_.try_emplace(part.first);
  }
  const auto send_parts = [&](std::int64_t begin, std::int64_t end) {
    for (const auto& [number, body] : std::span(parts).subspan(begin, end - begin)) {
      const Call call = {.method = "PUT",
                         .key = key_,
                         .query = {{"partNumber", std::to_string(number)}, {"uploadId", id_}},
                         .body = body};
      etags_.at(number) = bucket_.send_or_fail("write", call).header("etag");
    }
  };
  parallel_for(std::ssize(parts), {.io_concurrency = bucket_.concurrency()}, send_parts);
}

Response MultipartUpload::complete(Headers condition) {
  std::string xml = "<CompleteMultipartUpload>";
  for (const auto& [number, etag] : etags_) {
    xml += "<Part>" + xml_element("PartNumber", std::to_string(number)) +
           xml_element("ETag", etag) + "</Part>";
  }
  xml += "</CompleteMultipartUpload>";
  Response response = bucket_.send({.method = "POST",
                                    .key = key_,
                                    .query = {{"uploadId", id_}},
                                    .headers = std::move(condition),
                                    .body = Body::of(xml),
                                    .result = "CompleteMultipartUploadResult"});
  is_complete_ = response.ok();
  return response;
}

}  // namespace blazarr::remote
