// Stops endless retries. Callers start again, without limit, when a key has changed under them.
// That ends only if the server tells versions apart, so this notices a server that does not.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <string_view>

namespace blazarr::remote {

// Counts the conflicts that each key has had in a row. Thread-safe.
class RetryLimit {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // Records a conflict of an attempt that started at `began`, and returns whether to give up.
  // Attempts that overlap count as one. The count starts again when `version` changes.
  [[nodiscard]] bool exhausted(const std::string& key, Time began, std::string_view version);

  void note_success(const std::string& key);

 private:
  struct Streak {
    std::string version;
    Time last;
    int length = 0;
  };

  // Guarded by `LeafLock(this)`.
  std::map<std::string, Streak> streaks_;
};

}  // namespace blazarr::remote
