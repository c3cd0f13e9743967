#include "store/http/retry_limit.h"

#include "os/fork.h"

namespace blazarr::remote {

bool RetryLimit::exhausted(const std::string& key, Time began, std::string_view circumstance) {
  constexpr int kMaxRun = 50;
  constexpr std::size_t kMaxKeys = 1U << 16U;
  const LeafLock lock(this);
  if (runs_.size() > kMaxKeys) runs_.erase(runs_.begin());
  Run& run = runs_[key];
  if (began < run.last) return false;
  run.length = run.circumstance == circumstance ? run.length + 1 : 1;
  run.circumstance = circumstance;
  run.last = std::chrono::steady_clock::now();
  if (run.length < kMaxRun) return false;
  runs_.erase(key);
  return true;
}

void RetryLimit::note_success(const std::string& key) {
  const LeafLock lock(this);
  runs_.erase(key);
}

}  // namespace blazarr::remote
