// Decides which credentials a store's requests carry, and from when.
#pragma once

#include <atomic>
#include <memory>

#include "store/http/client.h"
#include "store/login/credential_cache.h"

namespace blazarr::remote {

struct CredentialSource {
  // Empty for a store that never logs in.
  std::function<Credentials()> fetch = {};
  // All that the credentials depend on. If it is given, the stores of a process share them.
  std::string identity = {};
  // Whether requests go unsigned until one is refused or writes. So a public bucket opens at once,
  // and whatever the state of the user's login.
  bool is_deferred = false;
};

// A source of tokens that the user gave.
CredentialSource token_source(std::function<AccessToken()> source);

// Thread-safe.
class Login {
 public:
  explicit Login(CredentialSource source);

  // Empty if the call is to go unsigned.
  Credentials credentials_for(const Call& call);
  Credentials latest() const { return cache_ ? cache_->latest() : Credentials(); }

  // The server has refused a request that went unsigned, or has called its credentials invalid.
  // Returns whether there are others to try.
  bool replace(const Credentials& refused);

 private:
  std::shared_ptr<CredentialCache> cache_;
  std::atomic<bool> is_needed_;
};

}  // namespace blazarr::remote
