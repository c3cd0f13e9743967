// Keeps credentials fresh, and spares their source a call for each request.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "blazarr/remote.h"

namespace blazarr::remote {

// Thread-safe. One thread at a time asks the source, while the others go on with what is valid.
class CredentialCache {
 public:
  explicit CredentialCache(std::function<S3Credentials()> source) : source_(std::move(source)) {}

  // Throws what the source throws, and `StoreError` if it gives no keys.
  S3Credentials get();

  // Makes `get` ask the source, if the credentials at hand are the ones with that key and token.
  void discard(std::string_view key, std::string_view token);

  // Those at hand, without asking.
  S3Credentials latest() const;

 private:
  using Time = std::chrono::system_clock::time_point;

  S3Credentials renew();

  std::function<S3Credentials()> source_;
  S3Credentials latest_;
  Time renew_at_;
  Time usable_until_;
  // The fork generation of the process in which a thread is asking.
  std::optional<std::uint64_t> renewing_;
};

}  // namespace blazarr::remote
