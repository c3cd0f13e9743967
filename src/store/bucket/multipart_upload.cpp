#include "store/bucket/multipart_upload.h"

#include "blazarr/errors.h"
#include "runtime/background.h"
#include "runtime/parallel.h"

namespace blazarr::remote {

MultipartUpload::MultipartUpload(Bucket& bucket, std::string key, Headers headers)
    : bucket_(bucket), upload_{std::move(key), std::move(headers)} {
  bucket.begin_upload(upload_);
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
    bucket_.abort_upload(upload_);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the failure that led here is the one to report
  }
}

void MultipartUpload::send(std::int64_t number, std::unique_ptr<UploadBuffer> bytes) {
  constexpr std::int64_t kMaxParts = 10'000;
  if (number > kMaxParts) {
    throw LimitError("the value has too many parts: raise the storage option `part_size`",
                     bucket_.name(), upload_.key);
  }
  const auto put = [this, number, body = bytes->body(), &etag = upload_.parts[number]] {
    const Call call = {.method = "PUT",
                       .key = upload_.key,
                       .query = bucket_.part_query(upload_.id, number),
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
  Response response = bucket_.complete_upload(upload_, std::move(condition));
  is_complete_ = response.ok();
  return response;
}

}  // namespace blazarr::remote
