// An upload in parts. It is aborted unless it completes, since S3 charges for parts that are left.
#pragma once

#include <map>
#include <string>

#include "os/fork.h"
#include "store/s3/bucket.h"

namespace blazarr::remote {

class MultipartUpload {
 public:
  // Starts the upload. `headers` are those of the new object.
  MultipartUpload(Bucket& bucket, std::string key, Headers headers);
  MultipartUpload(const MultipartUpload&) = delete;
  MultipartUpload& operator=(const MultipartUpload&) = delete;
  ~MultipartUpload();

  // Sends the parts in parallel. Each comes with its number, which counts from 1.
  void send(const std::vector<std::pair<std::int64_t, Body>>& parts);

  // Joins the parts, if the headers of `condition` hold.
  Response complete(Headers condition);

 private:
  Bucket& bucket_;
  std::string key_;
  std::string id_;
  std::map<std::int64_t, std::string> etags_;
  bool is_complete_ = false;
  std::uint64_t generation_ = fork_generation();
};

}  // namespace blazarr::remote
