// Limits work that can be put off to a tenth of the time, and to one run at once.
#pragma once

#include <algorithm>
#include <chrono>

namespace blazarr {

// Not thread-safe.
class Throttle {
 public:
  using Clock = std::chrono::steady_clock;

  // Hold one of these while the work runs.
  class Run {
   public:
    explicit Run(Throttle& throttle) : throttle_(throttle) { throttle_.running_ = true; }
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;
    ~Run() { throttle_.ran_for(elapsed()); }

    Clock::duration elapsed() const { return Clock::now() - start_; }

   private:
    Throttle& throttle_;
    Clock::time_point start_ = Clock::now();
  };

  // `has_timer` says whether a thread wakes up at `due()`. If so, the work rests a little between
  // runs. If not, work that is put off has to wait for the next call, so unused time is saved up.
  explicit Throttle(bool has_timer)
      : has_timer_(has_timer), due_(Clock::now() + (has_timer ? kLeastRest : -kMostSaved)) {}

  bool is_running() const { return running_; }
  Clock::time_point due() const { return running_ ? Clock::time_point::max() : due_; }
  void make_due() {
    made_due_ = running_;
    due_ = std::min(due_, Clock::now());
  }

 private:
  static constexpr Clock::duration kLeastRest = std::chrono::milliseconds(50);
  static constexpr Clock::duration kMostSaved = std::chrono::seconds(1);

  void ran_for(Clock::duration time) {
    running_ = false;
    if (made_due_) {
      made_due_ = false;
    } else if (has_timer_) {
      due_ = Clock::now() + std::max(kLeastRest, 9 * time);
    } else {
      due_ = std::max(due_, Clock::now() - kMostSaved) + 10 * time;
    }
  }

  bool has_timer_;
  bool running_ = false;
  // Whether `make_due` was called during this run, so that the next run is due at once.
  bool made_due_ = false;
  Clock::time_point due_;
};

}  // namespace blazarr
