// Runs the real kernel's body, on a copy of its table that points to where the bytes really are.
#include <algorithm>
#include <deque>
#include <numeric>
#include <vector>

#include "machine.h"

namespace blazarr::gpu_double {
namespace {

using device::Action;
using device::Job;
using device::JobLoop;
using device::Spacing;

// Checks all that one side of a job reaches, and gives its real start.
std::byte* reach_side(int device, const Job& job, const std::byte* start, Spacing JobLoop::* side) {
  std::int64_t least = 0;
  std::int64_t most = 0;
  std::int64_t bits = job.run;
  for (std::int64_t level = 0; level < job.loop_count; ++level) {
    const Spacing& spacing = job.loops[level].*side;
    std::int64_t low = spacing.at(0);
    std::int64_t high = low;
    for (std::int64_t i = 0; i < job.loops[level].count; ++i) {
      low = std::min(low, spacing.at(i));
      high = std::max(high, spacing.at(i));
      bits |= spacing.at(i);
    }
    least += low;
    most += high;
  }
  require((bits | reinterpret_cast<std::intptr_t>(start)) % job.word == 0, "words are aligned");
  return Machine::get().reach(device, Memory::kDevice, start + least, most - least + job.run) -
         least;
}

void translate(int device, Job& job, std::vector<JobLoop>& loops) {
  const Machine& machine = Machine::get();
  std::int64_t bytes = job.run;
  for (std::int64_t level = 0; level < job.loop_count; ++level) {
    JobLoop& loop = loops.emplace_back(*machine.reach(device, job.loops + level, 1));
    bytes *= loop.count;
    for (Spacing* const spacing : {&loop.from, &loop.to}) {
      if (spacing->offsets != nullptr)
        spacing->offsets = machine.reach(device, spacing->offsets, loop.count);
    }
  }
  require(job.steps > 0 && job.steps * job.word == bytes, "a job has a step for each word");
  job.loops = loops.data();
  if (job.pattern != nullptr) job.pattern = machine.reach(device, job.pattern, job.period);
  if (job.action != Action::kFill) job.from = reach_side(device, job, job.from, &JobLoop::from);
  job.to = job.action == Action::kCompare ? machine.reach(device, job.to, 1)
                                          : reach_side(device, job, job.to, &JobLoop::to);
}

}  // namespace

void run_jobs(int device, const Job* jobs, std::int64_t job_count, std::int64_t tile_count) {
  require(job_count > 0 && tile_count > 0, "a launch is not empty");
  const Job* const table = Machine::get().reach(device, jobs, job_count);
  std::vector<Job> translated(table, table + job_count);
  std::deque<std::vector<JobLoop>> loops;
  for (Job& job : translated) translate(device, job, loops.emplace_back());

  // A random order exposes jobs that depend on each other.
  std::vector<std::int64_t> tiles(tile_count);
  std::iota(tiles.begin(), tiles.end(), 0);
  std::ranges::shuffle(tiles, Machine::get().random);
  for (const std::int64_t tile : tiles) {
    for (std::int64_t thread = device::kTileThreads; thread-- > 0;) {
      device::run_thread(translated.data(), job_count, tile, thread);
    }
  }
}

}  // namespace blazarr::gpu_double
