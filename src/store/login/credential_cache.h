// Keeps credentials fresh, without calling their source for each request.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "blazarr/remote.h"

namespace blazarr::remote {

// An OAuth token has no key and no secret. All are empty if a source has found no credentials.
using Credentials = S3Credentials;

inline bool is_empty(const Credentials& credentials) {
  return credentials.key.empty() && credentials.token.empty();
}

// Thread-safe. One thread at a time asks the source, while the others go on with the cached
// credentials as long as those are valid. They also outlast a source that fails for a while.
class CredentialCache {
 public:
  explicit CredentialCache(std::function<Credentials()> source) : source_(std::move(source)) {}

  // Throws what the source throws.
  Credentials get();

  // Makes `get` ask the source, if the cached credentials have that key and token.
  void discard(const Credentials& refused);

  // The cached credentials, without asking the source.
  Credentials latest() const;

 private:
  using Time = std::chrono::system_clock::time_point;

  Credentials renew();

  std::function<Credentials()> source_;
  // `LeafLock(this)` guards all members from here on.
  Credentials latest_;
  Time renew_at_;
  Time usable_until_;
  // The fork generation of the process in which a thread is asking.
  std::optional<std::uint64_t> renewing_;
};

}  // namespace blazarr::remote
