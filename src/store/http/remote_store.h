// The base of the HTTP store and the buckets, which read alike.
#pragma once

#include "base/ascii.h"
#include "blazarr/remote.h"
#include "store/http/remote_object.h"
#include "store/key.h"

namespace blazarr::remote {

class RemoteStore : public Store {
 public:
  explicit RemoteStore(std::shared_ptr<Client> client) : client_(std::move(client)) {}

  std::string name() const final { return client_->name(); }
  int concurrency() const final { return client_->concurrency(); }

  RequestCost request_cost() const final {
    RequestCost cost = Store::request_cost();
    cost.range_bytes = client_->range_bytes();
    return cost;
  }
  std::string identity(std::string_view folder) const final {
    return client_->identity() + folder_prefix(folder);
  }

  std::shared_ptr<const Snapshot> open(std::string_view key) final { return open_for(key, {}); }

  std::shared_ptr<const Snapshot> open_for(std::string_view key, FirstRead first) final {
    check_key(key, client_->name());
    return RemoteObject::open(client_, key, first);
  }

  bool has_etag(std::string_view key, std::string_view etag) final {
    check_key(key, client_->name());
    return RemoteObject::has_etag(*client_, key, etag);
  }

 private:
  std::shared_ptr<Client> client_;
};

// Whether the options say whose credentials to use.
inline bool names_credentials(const S3Options& options) {
  return options.credentials ||
         !first_given({options.key, options.secret, options.token, options.profile}).empty();
}

inline bool names_credentials(const AzureOptions& options) {
  return !first_given({options.account_key, options.sas_token, options.connection_string,
                       options.client_secret})
              .empty();
}

std::shared_ptr<Store> http_store(std::string_view url, const RemoteOptions& options);

}  // namespace blazarr::remote
