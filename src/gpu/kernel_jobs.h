// The body of the only GPU kernel. It runs a table of jobs, each cut into tiles, with a block of
// threads for each tile. This file also compiles for the host, where tests run it under sanitizers.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define BLAZARR_HOST_DEVICE __host__ __device__
#else
#define BLAZARR_HOST_DEVICE
#endif

namespace blazarr::device {

inline constexpr std::int64_t kTileThreads = 256;
inline constexpr std::int64_t kTileSteps = 16 * kTileThreads;
inline constexpr std::int64_t kWidestWord = 16;

// Where a loop's iterations lie on one side, in bytes: at `offsets`, or else a stride apart.
struct Spacing {
  std::int64_t stride = 0;
  const std::int64_t* offsets = nullptr;

  BLAZARR_HOST_DEVICE std::int64_t at(std::int64_t i) const {
    return offsets != nullptr ? offsets[i] : i * stride;
  }
};

struct JobLoop {
  std::int64_t count = 0;
  Spacing from;
  Spacing to;
};

enum class Action : std::uint8_t {
  kCopy,
  kFill,     // repeats the pattern along each run of `to`
  kCompare,  // sets the byte at `to` if `from` is anything but the pattern
  kShuffle,  // groups the bytes of elements of `period` bytes by their position
  kUnshuffle,
};

struct Job {
  Action action = Action::kCopy;
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  // The loops around a contiguous run of bytes, outermost first. Only copies and fills have them.
  const JobLoop* loops = nullptr;
  std::int64_t loop_count = 0;
  std::int64_t run = 0;
  const std::byte* pattern = nullptr;
  std::int64_t period = 0;
  // The bytes of one step: a power of two that divides every address, distance and size above.
  std::int64_t word = 1;
  std::int64_t steps = 0;
  std::int64_t first_tile = 0;
};

struct alignas(kWidestWord) WideWord {
  std::uint64_t low;
  std::uint64_t high;

  BLAZARR_HOST_DEVICE bool operator==(const WideWord& other) const {
    return low == other.low && high == other.high;
  }
};

template <class Word>
BLAZARR_HOST_DEVICE void take_step(const Job& job, std::int64_t step) {
  const auto word_at = [](const std::byte* at) { return *reinterpret_cast<const Word*>(at); };
  const std::int64_t position = step * job.word;
  std::int64_t outer = job.loop_count > 0 ? position / job.run : 0;
  const std::int64_t within = position - outer * job.run;
  std::int64_t from = within;
  std::int64_t to = within;
  for (std::int64_t level = job.loop_count; level-- > 0;) {
    const JobLoop& loop = job.loops[level];
    const std::int64_t rest = level > 0 ? outer / loop.count : 0;
    from += loop.from.at(outer - rest * loop.count);
    to += loop.to.at(outer - rest * loop.count);
    outer = rest;
  }
  if (job.action == Action::kCompare) {
    // Many threads may store the same value here. Testing first lets most of them skip the store.
    volatile std::byte* const differs = job.to;
    const bool same = word_at(job.from + from) == word_at(job.pattern + within % job.period);
    if (!same && *differs == std::byte{0}) *differs = std::byte{1};
    return;
  }
  if (job.action == Action::kShuffle || job.action == Action::kUnshuffle) {
    const std::int64_t in_plane =
        within % job.period * (job.run / job.period) + within / job.period;
    (job.action == Action::kShuffle ? to : from) = in_plane;
  }
  *reinterpret_cast<Word*>(job.to + to) =
      word_at(job.action == Action::kFill ? job.pattern + within % job.period : job.from + from);
}

// Neighbouring threads take neighbouring words, so that their accesses coalesce.
template <class Word>
BLAZARR_HOST_DEVICE void take_steps(const Job& job, std::int64_t first, std::int64_t end) {
  for (std::int64_t step = first; step < end; step += kTileThreads) take_step<Word>(job, step);
}

// The work of one thread. No job is empty, and none touches what another writes.
BLAZARR_HOST_DEVICE inline void run_thread(const Job* jobs, std::int64_t job_count,
                                           std::int64_t tile, std::int64_t thread) {
  std::int64_t low = 0;
  for (std::int64_t high = job_count; high - low > 1;) {
    const std::int64_t middle = (low + high) / 2;
    (jobs[middle].first_tile <= tile ? low : high) = middle;
  }
  const Job job = jobs[low];
  const std::int64_t start = (tile - job.first_tile) * kTileSteps;
  const std::int64_t end = job.steps - start < kTileSteps ? job.steps : start + kTileSteps;
  switch (job.word) {
    case 1:
      return take_steps<std::uint8_t>(job, start + thread, end);
    case 2:
      return take_steps<std::uint16_t>(job, start + thread, end);
    case 4:
      return take_steps<std::uint32_t>(job, start + thread, end);
    case 8:
      return take_steps<std::uint64_t>(job, start + thread, end);
    default:
      return take_steps<WideWord>(job, start + thread, end);
  }
}

}  // namespace blazarr::device
