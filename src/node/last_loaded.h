// Holds what a handle last loaded from its store. It is thread-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "os/fork.h"

namespace blazarr {

template <class T>
class Latest {
 public:
  explicit Latest(std::shared_ptr<const T> value) : value_(std::move(value)) {}

  std::shared_ptr<const T> get() const {
    const LeafLock lock(this);
    return value_;
  }

  // When loads overlap, the one that began last is kept, so a thread sees its own changes.
  template <class Load>
  void reload(const Load& load) {
    const std::uint64_t ticket = ++loads_begun_;
    std::shared_ptr<const T> loaded = load();  // frees the old value, outside the lock
    const LeafLock lock(this);
    if (ticket < kept_ticket_) return;
    kept_ticket_ = ticket;
    value_.swap(loaded);
  }

 private:
  std::atomic<std::uint64_t> loads_begun_ = 0;
  // `LeafLock(this)` guards these two.
  std::shared_ptr<const T> value_;
  std::uint64_t kept_ticket_ = 0;
};

}  // namespace blazarr
