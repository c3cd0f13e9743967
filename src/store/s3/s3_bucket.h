// A bucket of S3, or of a server that speaks its protocol.
#pragma once

#include "store/bucket/bucket.h"

namespace blazarr::remote {

class S3Bucket : public Bucket {
 public:
  // The options are complete: the environment is not consulted.
  S3Bucket(const Place& place, const RemoteOptions& options, CredentialSource source = {});
  S3Bucket(const S3Bucket& other, std::string_view folder)
      : Bucket(other, folder), shared_(other.shared_) {}

  bool allows_unsafe_writes() const;
  bool is_on_aws() const;
  // The bucket's own address.
  Url url() const;

  std::string bucket_identity() const override;
  std::shared_ptr<Bucket> at(std::string_view folder) const override;
  Page list_page(std::string_view folder, bool recursive, const std::string& from) override;
  std::vector<std::string> erase_together(std::string_view folder,
                                          std::vector<std::string> keys) override;
  bool copy(std::string_view from, std::string_view to, Headers headers) override;
  Headers object_headers(const std::string& history) const override;

  // These three follow conditional_write.cpp.
  Headers condition(WriteRequest request, std::string_view key, const RemoteObject* base) override;
  void check_conditions(std::string_view key) override;
  bool may_undo_deletion() const override;
  bool is_conflict(const Response& response) const override {
    return response.status == 412 || response.status == 409;
  }

  void begin_upload(PartedUpload& upload) override;
  std::map<std::string, std::string> part_query(const std::string& id,
                                                std::int64_t number) const override;
  Response complete_upload(const PartedUpload& upload, Headers condition) override;
  void abort_upload(const PartedUpload& upload) override;

 protected:
  // `copy`, with the headers that start with `family`.
  bool copy_as(std::string_view family, std::string_view from, std::string_view to,
               Headers headers);

 private:
  // What the folders of one bucket share.
  struct Shared;

  void prepare(const Call& call, Request& request) override;
  bool adapt_to(const Request& request, const Response& refusal) override;

  std::string region() const;

  std::shared_ptr<Shared> shared_;
};

// `place` is what follows `s3://`. Throws `ArgumentError`.
std::shared_ptr<Bucket> s3_bucket(std::string_view place, RemoteOptions options);

}  // namespace blazarr::remote
