// Overrides the `durable` setting for part of a call.
#pragma once

#include <optional>
#include <utility>

namespace blazarr {

// Replaces the `durable` setting on this thread while it lives, unless the value is empty. A loop's
// body must make its own scope, since it may run on another thread.
class DurabilityScope {
 public:
  explicit DurabilityScope(std::optional<bool> durable) : outer_(std::exchange(chosen, durable)) {}
  DurabilityScope(const DurabilityScope&) = delete;
  DurabilityScope& operator=(const DurabilityScope&) = delete;
  ~DurabilityScope() { chosen = outer_; }

  static std::optional<bool> current() { return chosen; }

 private:
  static constinit inline thread_local std::optional<bool> chosen;

  std::optional<bool> outer_;
};

}  // namespace blazarr
