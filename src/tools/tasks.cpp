#include "tools/tasks.h"

#include <algorithm>
#include <atomic>

#include "base/arithmetic.h"
#include "blazarr/errors.h"

namespace blazarr {

void TaskList::add(TaskGroup group) {
  if (group.count == 0) return;
  const std::optional<std::int64_t> end = checked_add(count(), group.count);
  if (!end) throw LimitError("there are too many chunks to visit");
  starts_.push_back({*end, saturating_add(starts_.back().bytes, group.bytes)});
  groups_.push_back(std::move(group));
}

std::size_t TaskList::group_of(std::int64_t task) const {
  return std::ranges::upper_bound(starts_, task, {}, &Start::task) - starts_.begin() - 1;
}

std::uint64_t TaskList::bytes_before(std::int64_t task) const {
  const std::size_t group = group_of(task);
  const Start& start = starts_[group];
  if (task == start.task) return start.bytes;
  return saturating_add(start.bytes,
                        groups_[group].bytes / groups_[group].count * (task - start.task));
}

void TaskList::run(std::int64_t begin, std::int64_t end, int at_once,
                   const ParallelOptions& options) const {
  // A thread claims several neighbouring tasks, whose folder two threads would contend for.
  const std::int64_t claim = options.io_concurrency > 0
                                 ? 1
                                 : std::clamp<std::int64_t>((end - begin) / at_once / 16, 1, 64);
  std::atomic<std::int64_t> next = begin;
  parallel_for(std::min<std::int64_t>(at_once, end - begin), options,
               [&](std::int64_t, std::int64_t) {
                 for (std::int64_t first = 0; (first = next.fetch_add(claim)) < end;) {
                   for (std::int64_t task = first; task < std::min(first + claim, end); ++task) {
                     checkpoint();
                     const std::size_t group = group_of(task);
                     groups_[group].run(task - starts_[group].task);
                   }
                 }
               });
}

// Tasks differ in size, so the speed of the last wave bounds both their number and their bytes.
void TaskList::in_waves(std::int64_t begin, std::int64_t least, std::chrono::milliseconds length,
                        FunctionRef<void(std::int64_t, std::int64_t)> wave) const {
  constexpr double kMaxGrowth = 8;
  double most_tasks = 0;
  double most_bytes = 0;
  while (begin < count()) {
    const auto bytes_up_to = [&](std::int64_t end) {
      return static_cast<double>(bytes_before(end) - bytes_before(begin));
    };
    std::int64_t rounds = static_cast<std::int64_t>(most_tasks) / least + 1;
    const auto end = [&] { return begin + std::min(rounds * least, count() - begin); };
    while (rounds > 1 && bytes_up_to(end()) > 2 * most_bytes) rounds /= 2;
    const auto started = std::chrono::steady_clock::now();
    wave(begin, end());
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
    const double growth = std::min(length / taken, kMaxGrowth);
    most_tasks = growth * static_cast<double>(end() - begin);
    most_bytes = growth * bytes_up_to(end());
    begin = end();
  }
}

std::chrono::milliseconds wave_length(int io_concurrency) {
  return std::chrono::milliseconds(io_concurrency > 0 ? 3000 : 500);
}

}  // namespace blazarr
