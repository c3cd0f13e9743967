#include "store/s3/multipart_upload.h"

#include <cerrno>

#include "blazarr/errors.h"
#include "runtime/background.h"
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
  for (const Part& part : in_flight_) part.sent.cancel();
  // A wait this short runs no checkpoint, and so cannot throw.
  for (const Part& part : in_flight_) {
    while (!part.sent.wait_for(kCheckpointInterval)) {
    }
  }
  try {
    bucket_.send(
        {.method = "DELETE", .key = key_, .query = {{"uploadId", id_}}, .is_cleanup = true});
  } catch (...) {  // NOLINT(bugprone-empty-catch): the failure that led here is the one to report
  }
}

void MultipartUpload::send(std::int64_t number, std::unique_ptr<UploadBuffer> bytes) {
  constexpr std::int64_t kMaxParts = 10'000;
  if (number > kMaxParts) {
    throw LimitError("the value has too many parts: raise the storage option `part_size`",
                     bucket_.name(), key_);
  }
  const auto put = [this, number, body = bytes->body(), &etag = etags_[number]] {
    const Call call = {.method = "PUT",
                       .key = key_,
                       .query = {{"partNumber", std::to_string(number)}, {"uploadId", id_}},
                       .body = body,
                       .may_land_late = true};
    etag = bucket_.send_or_fail("write", call).header("etag");
  };
  in_flight_.push_back({std::move(bytes), run_on_new_thread(put)});
}

std::unique_ptr<UploadBuffer> MultipartUpload::finish_part() {
  in_flight_.front().sent.get();
  std::unique_ptr<UploadBuffer> bytes = std::move(in_flight_.front().bytes);
  in_flight_.pop_front();
  bytes->clear();
  return bytes;
}

Response MultipartUpload::complete(Headers condition) {
  while (!in_flight_.empty()) finish_part();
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
