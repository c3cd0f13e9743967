// Callers start again, without limit, when a key has changed under them. That ends only if the
// server tells versions apart, so this notices one that does not.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <string_view>

namespace blazarr::remote {

// Counts the setbacks that each key has had in a row. Thread-safe.
class RetryLimit {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // Notes a setback of an attempt that `began` then, and says whether to give up. Attempts that
  // overlap count as one. The count starts again when the `version` is another.
  [[nodiscard]] bool exhausted(const std::string& key, Time began, std::string_view version);

  void note_success(const std::string& key);

 private:
  struct Streak {
    std::string version;
    Time last;
    int length = 0;
  };

  std::map<std::string, Streak> streaks_;
};

}  // namespace blazarr::remote
