#pragma once

#include <optional>
#include <utility>

namespace blazarr {

// While it lives, it takes the place of the `durable` setting on this thread. With nothing, the
// setting holds. A loop's body must make its own, since it may run on another thread.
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
