// The stores on a network, which all read alike.
#pragma once

#include "blazarr/remote.h"
#include "store/http/remote_object.h"
#include "store/key.h"

namespace blazarr::remote {

class RemoteStore : public Store {
 public:
  explicit RemoteStore(std::shared_ptr<Service> service) : service_(std::move(service)) {}

  std::string name() const final { return service_->name(); }
  int concurrency() const final { return service_->concurrency(); }

  std::string identity(std::string_view folder) const final {
    return service_->identity() + folder_prefix(folder);
  }

  std::shared_ptr<const Snapshot> open(std::string_view key) final { return open_for(key, {}); }

  std::shared_ptr<const Snapshot> open_for(std::string_view key, FirstRead first) final {
    check_key(key, service_->name());
    return Object::open(service_, key, first);
  }

 private:
  std::shared_ptr<Service> service_;
};

std::shared_ptr<Store> http_store(std::string_view url, const RemoteOptions& options);

// These take what follows `s3://` or `gs://`.
std::shared_ptr<Store> s3_store(std::string_view place, bool read_only,
                                const RemoteOptions& options);
std::shared_ptr<Store> google_store(std::string_view place, const RemoteOptions& options);

}  // namespace blazarr::remote
