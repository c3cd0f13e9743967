// The stores on a network, which all read alike.
#pragma once

#include "blazarr/remote.h"
#include "store/http/remote_object.h"
#include "store/key.h"

namespace blazarr::remote {

class RemoteStore : public Store {
 public:
  explicit RemoteStore(std::shared_ptr<Client> client) : client_(std::move(client)) {}

  std::string name() const final { return client_->name(); }
  int concurrency() const final { return client_->concurrency(); }

  std::string identity(std::string_view folder) const final {
    return client_->identity() + folder_prefix(folder);
  }

  std::shared_ptr<const Snapshot> open(std::string_view key) final { return open_for(key, {}); }

  std::shared_ptr<const Snapshot> open_for(std::string_view key, FirstRead first) final {
    check_key(key, client_->name());
    return RemoteObject::open(client_, key, first);
  }

 private:
  std::shared_ptr<Client> client_;
};

std::shared_ptr<Store> http_store(std::string_view url, const RemoteOptions& options);

// These take what follows `s3://` or `gs://`.
std::shared_ptr<Store> s3_store(std::string_view place, bool read_only,
                                const RemoteOptions& options);
std::shared_ptr<Store> google_store(std::string_view place, const RemoteOptions& options);

}  // namespace blazarr::remote
