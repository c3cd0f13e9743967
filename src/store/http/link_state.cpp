#include "store/http/link_state.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace blazarr::remote {
namespace {

constexpr double kLeastWindow = 2;
constexpr double kMostWindow = 1024;
// A smaller body comes in a few packets, and says nothing of the rate.
constexpr std::uint64_t kLeastTimedBody = 512 * kKiB;
// With fewer transfers than this, it is not known what is usual.
constexpr std::int64_t kLeastTransfers = 8;
// After this long without a refusal, the server has stopped throttling.
constexpr std::chrono::seconds kThrottlingEnds{30};

void average_in(double& average, double sample) {
  average = average == 0 ? sample : average + (sample - average) / 8;
}

}  // namespace

std::uint64_t LinkState::range_bytes() const {
  if (rate_ == 0) return 4 * kMiB;
  return static_cast<std::uint64_t>(std::clamp(3 * latency_ * rate_ / kMiB, 2.0, 16.0)) * kMiB;
}

// The best values drift toward the present ones, so that a link that has changed for good is not
// taken for a congested one.
void LinkState::note_download(const Download& download) {
  constexpr double kDrift = 1.001;
  average_in(latency_, download.latency.count());
  best_latency_ = downloads_++ == 0 ? latency_ : std::min(best_latency_ * kDrift, latency_);
  earn_resend();
  if (download.bytes < kLeastTimedBody || download.body_time.count() <= 0) return;
  // Averaging the time for a byte keeps a body that was already buffered from counting for much.
  double byte_time = rate_ == 0 ? 0 : 1 / rate_;
  average_in(byte_time, download.body_time.count() / static_cast<double>(download.bytes));
  rate_ = 1 / byte_time;
  best_rate_ = std::max(best_rate_ / kDrift, rate_);
}

void LinkState::note_upload(Seconds time, std::uint64_t bytes) {
  average_in(upload_time_, time.count());
  average_in(upload_size_, static_cast<double>(bytes));
  ++uploads_;
  earn_resend();
}

void LinkState::earn_resend() { resends_ = std::min(resends_ + 0.05, 16.0); }

void LinkState::note_success(Clock::time_point now, bool is_full) {
  if (last_throttled_ > last_success_) ++recoveries_;
  last_success_ = now;
  if (now - last_throttled_ > kThrottlingEnds) threshold_ = kMostWindow;
  const bool is_congested = latency_ > 2 * best_latency_ || rate_ < best_rate_ / 2;
  // A window that was cut may always return to where it began.
  if (!is_full || (is_congested && window_ >= kFirstWindow)) return;
  window_ = std::min(window_ + (window_ < threshold_ ? 1 : 1 / window_), kMostWindow);
}

void LinkState::note_throttled(Clock::time_point began, Clock::time_point now) {
  if (now - last_throttled_ > kThrottlingEnds) recoveries_ = 0;
  last_throttled_ = now;
  // Requests that were already under way at the last cut say nothing new.
  if (began < last_cut_) return;
  last_cut_ = now;
  threshold_ = window_ = std::max(window_ / 2, kLeastWindow);
}

bool LinkState::makes_progress(Clock::time_point since, Clock::time_point now,
                               Seconds patience) const {
  return (last_success_ > since || recoveries_ >= 2) && now - last_success_ < patience;
}

bool LinkState::take_resend(Seconds elapsed, std::uint64_t bytes) {
  // Without a rate, a body that has begun cannot be judged, unless it is small.
  if (downloads_ < kLeastTransfers || (rate_ == 0 && bytes >= kLeastTimedBody)) return false;
  return take_resend_if_late(elapsed,
                             latency_ + (rate_ == 0 ? 0 : static_cast<double>(bytes) / rate_));
}

bool LinkState::take_upload_resend(Seconds elapsed, std::uint64_t size) {
  if (uploads_ < kLeastTransfers) return false;
  return take_resend_if_late(
      elapsed, upload_time_ * std::max(1.0, static_cast<double>(size) / upload_size_));
}

bool LinkState::take_resend_if_late(Seconds elapsed, double usual_seconds) {
  if (resends_ < 1 || elapsed < kLeastStraggling + Seconds(6 * usual_seconds)) return false;
  --resends_;
  return true;
}

}  // namespace blazarr::remote
