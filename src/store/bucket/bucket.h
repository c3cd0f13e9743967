// The client for a folder in a bucket. A subclass for each cloud says how its requests are spelled.
#pragma once

#include <memory>
#include <string>

#include "store/http/remote_object.h"
#include "store/login/login.h"

namespace blazarr::remote {

// The requests that can have a condition. A server may treat each differently.
enum class WriteRequest : std::uint8_t { kPut, kCompleteUpload, kDelete };

// An upload in parts, as far as it has come.
struct PartedUpload {
  std::string key;
  // Those of the new object.
  Headers headers;
  std::string id = {};
  // The parts that were sent, by number, with their ETags.
  std::map<std::int64_t, std::string> parts = {};
};

class Bucket : public Client {
 public:
  struct Place {
    std::string scheme;
    std::string bucket;
    std::string folder;

    // `text` is "bucket/folder". Throws `ArgumentError`.
    static Place parse(std::string_view scheme, std::string_view text);
  };

  // One page of a listing. The names are whole, and those of folders end in `/`.
  struct Page {
    FolderListing names;
    // Where the next page begins, unless this is the last.
    std::optional<std::string> next;
  };

  const std::string& bucket_name() const { return place_.bucket; }
  // What the keys of the folder start with in the bucket.
  std::string prefix() const;
  std::uint64_t part_size() const { return part_size_; }
  std::string identity() const final { return bucket_identity() + prefix(); }

  // As `identity`, but the same for all folders of a bucket.
  virtual std::string bucket_identity() const = 0;
  // Another folder of the bucket, with the same credentials and limit on requests.
  virtual std::shared_ptr<Bucket> at(std::string_view folder) const = 0;

  // `from` is the `next` of the page before, or empty.
  virtual Page list_page(std::string_view folder, bool recursive, const std::string& from) = 0;
  // Erases several keys with one request, if it can. Returns the keys that may still exist.
  virtual std::vector<std::string> erase_together(std::string_view /*folder*/,
                                                  std::vector<std::string> keys) {
    return keys;
  }
  // Returns false if the server does not make the copy.
  virtual bool copy(std::string_view from, std::string_view to, Headers headers) = 0;

  // The headers of a new object with that `WriteHistory`.
  virtual Headers object_headers(const std::string& history) const = 0;
  // Those that a PUT of a whole object needs besides.
  virtual Headers put_headers() const { return {}; }

  // The headers for a write that replaces `base`, or that needs the key to be absent if `base` is
  // null. Throws `StoreError` if the server would not enforce them.
  virtual Headers condition(WriteRequest request, std::string_view key,
                            const RemoteObject* base) = 0;
  // Throws likewise, unless the server enforces both conditions on a PUT.
  virtual void check_conditions(std::string_view /*key*/) {}
  // Whether another writer's conditional write might undo the deletion of an object.
  virtual bool may_undo_deletion() const { return false; }
  // Whether a write failed because another writer came first.
  virtual bool is_conflict(const Response& response) const = 0;

  virtual bool has_conditional_uploads() const { return true; }
  // Gives the upload its `id`.
  virtual void begin_upload(PartedUpload& upload) = 0;
  virtual std::map<std::string, std::string> part_query(const std::string& id,
                                                        std::int64_t number) const = 0;
  virtual Response complete_upload(const PartedUpload& upload, Headers condition) = 0;
  virtual void abort_upload(const PartedUpload& /*upload*/) {}

 protected:
  // `secrets` are those that the login does not know. Throws `ArgumentError`.
  Bucket(Place place, const RemoteOptions& options, CredentialSource source,
         std::vector<std::string> secrets = {});
  Bucket(const Bucket& other, std::string_view folder);

  Login& login() const { return *login_; }
  // The URL of a call, given that of the bucket.
  Url url_of(const Call& call, Url bucket) const;
  // Whether the request would be sent without credentials, though the user did not ask for that.
  virtual bool lacks_credentials() const { return !is_anonymous_ && is_empty(login_->latest()); }

  // For the clouds that use OAuth.
  void add_bearer_token(const Call& call, Request& request) const;
  static Credentials bearer_token_of(const Request& request);

 private:
  std::string explain(const Response& response) const final;

  Place place_;
  std::uint64_t part_size_;
  bool is_anonymous_;
  std::vector<std::string> secrets_;
  std::shared_ptr<Login> login_;
};

// Throws `ArgumentError`.
Url parse_endpoint(std::string_view text);

}  // namespace blazarr::remote
