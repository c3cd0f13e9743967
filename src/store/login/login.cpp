#include "store/login/login.h"

#include <cerrno>
#include <map>

#include "blazarr/errors.h"
#include "os/fork.h"

namespace blazarr::remote {
namespace {

using SharedCaches = std::map<std::string, std::shared_ptr<CredentialCache>>;

// Dask opens a store for each task, which must not each log in anew. A forked child inherits these.
std::shared_ptr<CredentialCache> cache_for(CredentialSource source) {
  constexpr std::size_t kMostShared = 64;
  auto own = std::make_shared<CredentialCache>(std::move(source.fetch));
  if (source.identity.empty()) return own;
  static auto* const shared = new SharedCaches;
  SharedCaches dropped;
  const LeafLock lock(shared);
  if (shared->size() >= kMostShared) shared->swap(dropped);
  return shared->try_emplace(source.identity, own).first->second;
}

}  // namespace

CredentialSource token_source(std::function<AccessToken()> source) {
  return {.fetch = [source = std::move(source)] {
    const AccessToken fresh = source();
    if (fresh.token.empty()) throw StoreError(EACCES, "the credentials lack a token");
    return Credentials{.token = fresh.token, .expiry = fresh.expiry};
  }};
}

Login::Login(CredentialSource source) : is_needed_(!source.is_deferred) {
  if (source.fetch) cache_ = cache_for(std::move(source));
}

Credentials Login::credentials_for(const Call& call) {
  if (call.method != "GET") is_needed_ = true;
  if (!cache_ || !is_needed_) return {};
  return call.is_cleanup ? cache_->latest() : cache_->get();
}

bool Login::replace(const Credentials& refused) {
  if (!cache_) return false;
  if (!is_empty(refused)) cache_->discard(refused);
  const Credentials fresh = cache_->get();
  // Without a login to be had, later reads need not wait for its source again.
  if (!is_empty(fresh)) is_needed_ = true;
  return fresh.key != refused.key || fresh.token != refused.token;
}

}  // namespace blazarr::remote
