// Shows writers on other machines that the owner of a claim is alive. See claim.h.
#pragma once

#include <chrono>
#include <list>
#include <string>

#include "os/fork.h"

namespace blazarr {

inline constexpr std::chrono::seconds kHeartbeatInterval{1};

// While it lives, a background thread sets the times of `path` every `kHeartbeatInterval`.
class Heartbeat {
 public:
  explicit Heartbeat(std::string path);
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  ~Heartbeat();

 private:
  std::uint64_t generation_ = fork_generation();
  std::list<std::string>::iterator place_;
};

}  // namespace blazarr
