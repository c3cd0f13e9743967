// An upload in parts. It is aborted unless it completes, since the clouds charge for parts that are
// left.
#pragma once

#include <deque>
#include <string>

#include "blazarr/runtime.h"
#include "os/fork.h"
#include "store/bucket/bucket.h"
#include "store/bucket/upload_buffer.h"

namespace blazarr::remote {

class MultipartUpload {
 public:
  // Starts the upload. `headers` are those of the new object.
  MultipartUpload(Bucket& bucket, std::string key, Headers headers);
  MultipartUpload(const MultipartUpload&) = delete;
  MultipartUpload& operator=(const MultipartUpload&) = delete;
  ~MultipartUpload();

  // Starts to send a part, on a thread of its own. Numbers count from 1.
  void send(std::int64_t number, std::unique_ptr<UploadBuffer> bytes);
  std::size_t parts_in_flight() const { return in_flight_.size(); }
  bool has_finished_part() const { return !in_flight_.empty() && in_flight_.front().sent.done(); }
  // Waits for the oldest part in flight, and throws its failure. Returns its buffer, emptied.
  std::unique_ptr<UploadBuffer> finish_part();
  // Waits for the parts and joins them, if the headers of `condition` hold.
  Response complete(Headers condition);

 private:
  struct Part {
    std::unique_ptr<UploadBuffer> bytes;
    Future sent;
  };

  Bucket& bucket_;
  // A part's thread writes only its own ETag.
  PartedUpload upload_;
  // Oldest first.
  std::deque<Part> in_flight_;
  bool is_complete_ = false;
  std::uint64_t generation_ = fork_generation();
};

}  // namespace blazarr::remote
