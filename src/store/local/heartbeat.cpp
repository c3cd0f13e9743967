#include "store/local/heartbeat.h"

#include <mutex>
#include <thread>
#include <vector>

#include "os/file_system.h"
#include "os/thread.h"

namespace blazarr {
namespace {

struct HeartbeatPaths {
  std::mutex mutex;
  std::list<std::string> list;
  bool has_thread = false;
};

void beat(HeartbeatPaths& paths) {
  while (true) {
    std::this_thread::sleep_for(kHeartbeatInterval);
    std::unique_lock lock(paths.mutex);
    paths.has_thread = !paths.list.empty();
    if (!paths.has_thread) return;
    const std::vector due(paths.list.begin(), paths.list.end());
    lock.unlock();
    for (const std::string& path : due) FileSystem::native().touch(path.c_str());
  }
}

}  // namespace

// With no thread to be had, a long write may lose its claim, and then starts again.
Heartbeat::Heartbeat(std::string path) {
  auto& paths = per_process<HeartbeatPaths>();
  const std::lock_guard lock(paths.mutex);
  place_ = paths.list.insert(paths.list.end(), std::move(path));
  if (!paths.has_thread) paths.has_thread = start_thread("blazarr-claims", [&] { beat(paths); });
}

Heartbeat::~Heartbeat() {
  if (generation_ != fork_generation()) return;
  auto& paths = per_process<HeartbeatPaths>();
  const std::lock_guard lock(paths.mutex);
  paths.list.erase(place_);
}

}  // namespace blazarr
