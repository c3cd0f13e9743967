// Keeps credentials fresh, without calling their source for each request.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "blazarr/remote.h"

namespace blazarr::remote {

// Thread-safe. One thread at a time asks the source, while the others go on with the cached
// credentials as long as those are valid.
class CredentialCache {
 public:
  explicit CredentialCache(std::function<S3Credentials()> source) : source_(std::move(source)) {}

  // Throws what the source throws, and `StoreError` if it gives no keys.
  S3Credentials get();

  // Makes `get` ask the source, if the cached credentials have that key and token.
  void discard(std::string_view key, std::string_view token);

  // The cached credentials, without asking the source.
  S3Credentials latest() const;

 private:
  using Time = std::chrono::system_clock::time_point;

  S3Credentials renew();

  std::function<S3Credentials()> source_;
  // `LeafLock(this)` guards all members from here on.
  S3Credentials latest_;
  Time renew_at_;
  Time usable_until_;
  // The fork generation of the process in which a thread is asking.
  std::optional<std::uint64_t> renewing_;
};

}  // namespace blazarr::remote
