#include "store/s3/credential_cache.h"

#include <cerrno>
#include <thread>

#include "blazarr/errors.h"
#include "os/fork.h"
#include "runtime/interrupts.h"
#include "runtime/parallel.h"

namespace blazarr::remote {
namespace {

constexpr std::chrono::minutes kRenewalMargin{5};
constexpr std::chrono::minutes kLifetimeWithoutExpiry{1};

}  // namespace

S3Credentials CredentialCache::get() {
  for (;; checkpoint()) {
    {
      const LeafLock lock(this);
      const Time now = std::chrono::system_clock::now();
      const bool is_renewing = renewing_ == fork_generation() && !is_handling_interrupt();
      if (now < (is_renewing ? usable_until_ : renew_at_)) return latest_;
      if (!is_renewing) {
        renewing_ = fork_generation();
        break;
      }
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  try {
    return renew();
  } catch (...) {
    const LeafLock lock(this);
    renewing_.reset();
    throw;
  }
}

S3Credentials CredentialCache::renew() {
  S3Credentials fresh = source_();
  if (fresh.key.empty() || fresh.secret.empty()) {
    throw StoreError(EACCES, "the credentials lack a key or a secret");
  }
  const Time now = std::chrono::system_clock::now();
  const LeafLock lock(this);
  renewing_.reset();
  latest_ = fresh;
  usable_until_ = fresh.expiry.value_or(Time::max());
  // Credentials are renewed shortly before they expire, but not before half their time is over.
  renew_at_ = fresh.expiry
                  ? std::max(usable_until_ - kRenewalMargin, now + (usable_until_ - now) / 2)
                  : now + kLifetimeWithoutExpiry;
  return fresh;
}

void CredentialCache::discard(std::string_view key, std::string_view token) {
  const LeafLock lock(this);
  if (latest_.key == key && latest_.token == token) renew_at_ = usable_until_ = {};
}

S3Credentials CredentialCache::latest() const {
  const LeafLock lock(this);
  return latest_;
}

}  // namespace blazarr::remote
