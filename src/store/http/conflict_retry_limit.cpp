#include "store/http/conflict_retry_limit.h"

#include "os/fork.h"

namespace blazarr::remote {

bool RetryLimit::exhausted(const std::string& key, Time began, std::string_view version) {
  constexpr int kMaxStreak = 50;
  constexpr std::size_t kMaxKeys = 1U << 16U;
  const LeafLock lock(this);
  if (streaks_.size() > kMaxKeys) streaks_.erase(streaks_.begin());
  Streak& streak = streaks_[key];
  if (began < streak.last) return false;
  streak.length = streak.version == version ? streak.length + 1 : 1;
  streak.version = version;
  streak.last = std::chrono::steady_clock::now();
  if (streak.length < kMaxStreak) return false;
  streaks_.erase(key);
  return true;
}

void RetryLimit::note_success(const std::string& key) {
  const LeafLock lock(this);
  streaks_.erase(key);
}

}  // namespace blazarr::remote
