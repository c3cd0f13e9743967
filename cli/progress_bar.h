// A line on standard error that shows how far work has come, if that is a terminal.
#pragma once

#include <chrono>
#include <optional>

#include "blazarr/progress.h"

namespace blazarr::cli {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start);

class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  // Erases the line.
  ~ProgressBar();

  ProgressCallback callback();

 private:
  void update(std::uint64_t done, std::uint64_t total);

  Clock::time_point start_;
  // `done` at the first update. It is not zero for a resumed copy.
  std::optional<std::uint64_t> first_;
  bool drawn_ = false;
};

}  // namespace blazarr::cli
