// The client for a folder in a bucket of S3, or of a server that speaks its protocol.
#pragma once

#include <memory>
#include <string>

#include "store/http/client.h"

namespace blazarr::remote {

class Bucket final : public Client {
 public:
  // `place` is "bucket/folder". The options are complete: the environment is not consulted.
  Bucket(std::string_view scheme, std::string_view place, const RemoteOptions& options);

  // Another folder of the bucket of `other`, with the same credentials and limit on requests.
  Bucket(const Bucket& other, std::string_view folder);

  // What the keys of the folder start with in the bucket.
  const std::string& prefix() const { return prefix_; }
  std::uint64_t part_size() const;
  const Headers& object_headers() const;
  bool allows_unsafe_writes() const;
  bool is_on_aws() const;

  std::string identity() const override;
  // As `identity`, but the same for all folders of a bucket.
  std::string bucket_identity() const;

  // The bucket's own address.
  Url url() const;

  // The value of `x-amz-copy-source` for a copy of `key`.
  std::string copy_source(std::string_view key) const;

 private:
  struct Place {
    std::string bucket;
    std::string folder;
  };
  // What the folders of one bucket share.
  struct Shared;

  static Place parse_place(std::string_view text);
  Bucket(std::string_view scheme, const Place& place, const RemoteOptions& options);

  void prepare(const Call& call, Request& request) override;
  bool adapt_to(const Request& request, const Response& refusal) override;
  std::string explain(const Response& response) const override;

  std::string region() const;

  std::shared_ptr<Shared> shared_;
  std::string prefix_;
};

// Google Cloud Storage speaks S3's protocol, and a public bucket needs no signature.
RemoteOptions with_google_settings(RemoteOptions options);

}  // namespace blazarr::remote
