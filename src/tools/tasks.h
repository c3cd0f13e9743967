// Runs long work as numbered tasks, in waves.
//
// A wave is a range of tasks that all finish before the next range starts. Between two waves, the
// calling thread knows that every task below some number is done, and can report or record that.
#pragma once

#include <chrono>
#include <functional>
#include <vector>

#include "base/function_ref.h"
#include "runtime/parallel.h"

namespace blazarr {

// Tasks of one kind, which may run in any order.
struct TaskGroup {
  std::int64_t count = 0;
  // The size of all these tasks together, for progress reports.
  std::uint64_t bytes = 0;
  std::function<void(std::int64_t)> run;
};

// The tasks of several groups, numbered in a row.
class TaskList {
 public:
  void add(TaskGroup group);

  std::int64_t count() const { return starts_.back().task; }
  std::uint64_t bytes_before(std::int64_t task) const;

  // Runs at most `at_once` tasks at a time. Loops inside them take the threads that are left.
  void run(std::int64_t begin, std::int64_t end, int at_once, const ParallelOptions& options) const;

  // Calls `wave(begin, end)` on consecutive ranges of at least `least` tasks, from `begin` to the
  // last. Each is sized to take about `length`.
  void in_waves(std::int64_t begin, std::int64_t least, std::chrono::milliseconds length,
                FunctionRef<void(std::int64_t, std::int64_t)> wave) const;

 private:
  struct Start {
    std::int64_t task = 0;
    std::uint64_t bytes = 0;
  };

  std::size_t group_of(std::int64_t task) const;

  std::vector<TaskGroup> groups_;
  std::vector<Start> starts_ = {{}};
};

// How long a wave should take. Threads are idle at the end of each wave, and for longer if they
// wait for requests, so those waves are longer.
std::chrono::milliseconds wave_length(int io_concurrency);

}  // namespace blazarr
