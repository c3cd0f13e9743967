#include "store/login/credential_cache.h"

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
constexpr std::chrono::seconds kPauseAfterFailure{10};

}  // namespace

Credentials CredentialCache::get() {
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
  } catch (const StoreError&) {
    const LeafLock lock(this);
    renewing_.reset();
    const Time now = std::chrono::system_clock::now();
    if (now >= usable_until_) throw;
    renew_at_ = std::min(now + kPauseAfterFailure, usable_until_);
    return latest_;
  } catch (...) {
    const LeafLock lock(this);
    renewing_.reset();
    throw;
  }
}

Credentials CredentialCache::renew() {
  Credentials fresh = source_();
  // Unsigned requests could see a private bucket's keys as absent.
  if (is_empty(fresh) && !is_empty(latest()))
    throw StoreError(EACCES, "the source of the credentials no longer gives any");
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

void CredentialCache::discard(const Credentials& refused) {
  const LeafLock lock(this);
  if (latest_.key == refused.key && latest_.token == refused.token) renew_at_ = usable_until_ = {};
}

Credentials CredentialCache::latest() const {
  const LeafLock lock(this);
  return latest_;
}

}  // namespace blazarr::remote
