#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "output.h"

namespace blazarr::cli {
namespace {

class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() {
    if (first_) std::fputs(kEraseLine, stderr);
  }

  void update(std::uint64_t done, std::uint64_t total) {
    const std::optional<std::size_t> width = terminal_width(STDERR_FILENO);
    if (!width || total == 0) return;
    if (!first_) start_ = Clock::now();
    const std::uint64_t first = first_.value_or(done);
    first_ = first;

    const double share = static_cast<double>(done) / static_cast<double>(total);
    std::string figures = fmt::format(" {:3.0f}%", std::floor(100 * share));
    if (done > first) {
      const double rate = static_cast<double>(done - first) / seconds_since(start_);
      const double left = std::max(std::ceil(static_cast<double>(total - done) / rate), 1.0);
      figures += fmt::format("  {}  {} left", format_rate(rate), format_seconds(left));
    }
    // The last column stays free, or some terminals would wrap.
    constexpr std::size_t kForFigures = 39;
    const std::size_t length =
        std::min<std::size_t>(*width - std::min(*width, kForFigures + 1), 60);
    figures.resize(std::min(figures.size(), *width - 1 - length));
    std::string line = kEraseLine;
    for (std::size_t i = 0; i < length; ++i) {
      const bool is_done = static_cast<double>(i + 1) <= share * static_cast<double>(length);
      line += is_done ? glyph("█", "#") : glyph("░", "-");
    }
    std::fputs((line + figures).c_str(), stderr);
  }

 private:
  static constexpr const char* kEraseLine = "\r\x1b[K";

  Clock::time_point start_;
  // `done` when the bar was first drawn. It is not zero for a resumed copy.
  std::optional<std::uint64_t> first_;
};

}  // namespace

ProgressCallback progress_bar() {
  return std::bind_front(&ProgressBar::update, std::make_shared<ProgressBar>());
}

}  // namespace blazarr::cli
