// What the requests to one server have shown of the link to it, and what follows from that.
//
// The number of requests in flight is a window, as in TCP. It grows while it is full and requests
// stay about as quick as they were at their best. It is halved when the server asks for less.
#pragma once

#include <chrono>
#include <cstdint>

namespace blazarr::remote {

// Not thread-safe.
class LinkState {
 public:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  // The times of a download: until its head came, and from there to the end of its body.
  struct Download {
    Seconds latency = {};
    Seconds body_time = {};
    std::uint64_t bytes = 0;
  };

  int window() const { return static_cast<int>(window_); }
  // The size of range at which a connection spends three quarters of its time on the body.
  std::uint64_t range_bytes() const;

  void note_download(const Download& download);
  void note_upload(Seconds time, std::uint64_t bytes);
  // `is_full` says that the window was holding requests back.
  void note_success(Clock::time_point now, bool is_full);
  // The server refused a request that began at `began`, as being too many.
  void note_throttled(Clock::time_point began, Clock::time_point now);

  // Whether the server still lets requests through, the last within `patience`. That is so if one
  // has succeeded after `since`, or if refusals and successes have been taking turns.
  bool makes_progress(Clock::time_point since, Clock::time_point now, Seconds patience) const;

  // Whether a download that has had `bytes` after `elapsed` is far behind the others, and should be
  // sent again. It says so of at most about one in twenty, in case the whole link has slowed.
  bool take_resend(Seconds elapsed, std::uint64_t bytes);
  // Likewise for an upload of `size` bytes in all.
  bool take_upload_resend(Seconds elapsed, std::uint64_t size);
  static constexpr Seconds kLeastStraggling{0.5};

 private:
  static constexpr double kFirstWindow = 64;

  void earn_resend();
  bool take_resend_if_late(Seconds elapsed, double usual_seconds);

  double window_ = kFirstWindow;
  // Below this the window doubles with each round trip, and above it grows by one.
  double threshold_ = 0;
  // Moving averages, in seconds and in bytes a second on one connection, and their best values.
  double latency_ = 0;
  double best_latency_ = 0;
  double rate_ = 0;
  double best_rate_ = 0;
  std::int64_t downloads_ = 0;
  // Moving averages of whole uploads, in seconds and in bytes.
  double upload_time_ = 0;
  double upload_size_ = 0;
  std::int64_t uploads_ = 0;
  double resends_ = 2;
  Clock::time_point last_cut_;
  Clock::time_point last_success_;
  Clock::time_point last_throttled_ = Clock::time_point() - std::chrono::hours(1);
  // How often a success has followed a refusal, since the server began to throttle.
  int recoveries_ = 0;
};

}  // namespace blazarr::remote
