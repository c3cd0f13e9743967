#include "store/local/heartbeat.h"

#include <thread>
#include <vector>

#include "base/mutex.h"
#include "os/file_system.h"
#include "os/thread.h"

namespace blazarr {
namespace {

struct HeartbeatPaths {
  Mutex mutex;
  std::list<std::string> list GUARDED_BY(mutex);
  bool has_thread GUARDED_BY(mutex) = false;
};

void beat(HeartbeatPaths& paths) {
  while (true) {
    std::this_thread::sleep_for(kHeartbeatInterval);
    std::vector<std::string> due;
    {
      const MutexLock lock(paths.mutex);
      paths.has_thread = !paths.list.empty();
      if (!paths.has_thread) return;
      due.assign(paths.list.begin(), paths.list.end());
    }
    for (const std::string& path : due) FileSystem::native().touch(path.c_str());
  }
}

}  // namespace

// If no thread can be started, a long write may lose its claim, and then starts again.
Heartbeat::Heartbeat(std::string path) {
  auto& paths = per_process<HeartbeatPaths>();
  const MutexLock lock(paths.mutex);
  place_ = paths.list.insert(paths.list.end(), std::move(path));
  if (!paths.has_thread) paths.has_thread = start_thread("blazarr-claims", [&] { beat(paths); });
}

Heartbeat::~Heartbeat() {
  if (generation_ != fork_generation()) return;
  auto& paths = per_process<HeartbeatPaths>();
  const MutexLock lock(paths.mutex);
  paths.list.erase(place_);
}

}  // namespace blazarr
