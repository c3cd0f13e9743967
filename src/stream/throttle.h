#pragma once

#include <algorithm>
#include <chrono>

namespace blazarr {

// Keeps work that could be put off within a tenth of the time, and to one run at once.
// Not thread-safe.
class Throttle {
 public:
  using Clock = std::chrono::steady_clock;

  // Lives as long as the work runs.
  class Run {
   public:
    explicit Run(Throttle& pace) : pace_(pace) { pace_.running_ = true; }
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;
    ~Run() { pace_.ran_for(elapsed()); }

    Clock::duration elapsed() const { return Clock::now() - start_; }

   private:
    Throttle& pace_;
    Clock::time_point start_ = Clock::now();
  };

  // With a timer, the work rests a little between runs. Without one, what is put off has to wait
  // for the next call, so time that was not used is saved up.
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
  // During the run, so that the next one is due at once.
  bool made_due_ = false;
  Clock::time_point due_;
};

}  // namespace blazarr
