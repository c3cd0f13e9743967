#include "gpu/kernel_launch.h"

#include <numeric>

#include "base/arithmetic.h"
#include "base/bytes.h"

namespace blazarr::device {
namespace {

static_assert(sizeof(Job) % alignof(std::int64_t) == 0);

// Repeats the element up to a multiple of the widest word, so that the pattern suits any word.
std::vector<std::byte> pattern_of(ByteSpan element) {
  std::vector<std::byte> pattern;
  while (pattern.empty() || pattern.size() % kWidestWord != 0) {
    pattern.insert(pattern.end(), element.begin(), element.end());
  }
  return pattern;
}

// ORs the distances together. The lowest set bit is then the widest word that divides them all.
std::uint64_t bits_of(const LoopNest::Walk& walk) {
  return std::reduce(walk.offsets.begin(), walk.offsets.end(), walk.stride, std::bit_or<>());
}

std::uint64_t bits_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

std::int64_t widest_word(const Job& job, const LoopNest* nest) {
  if (job.action == Action::kShuffle || job.action == Action::kUnshuffle) return 1;
  std::uint64_t bits = kWidestWord | job.run | bits_of(job.from);
  if (nest == nullptr) return std::int64_t{1} << std::countr_zero(bits);
  bits |= bits_of(job.to);
  for (const LoopNest::Level& level : nest->levels) {
    bits |= bits_of(level.to) | (job.action == Action::kCopy ? bits_of(level.from) : 0);
  }
  return std::int64_t{1} << std::countr_zero(bits);
}

}  // namespace

void KernelLaunch::copy(const LoopNest& nest, const std::byte* from, std::byte* to) {
  add({.job = {.from = from + nest.from_offset, .to = to + nest.to_offset, .run = nest.run},
       .nest = &nest});
}

void KernelLaunch::fill(const LoopNest& nest, ByteSpan element, std::byte* to) {
  add({.job = {.action = Action::kFill, .to = to + nest.to_offset, .run = nest.run},
       .nest = &nest,
       .pattern = pattern_of(element)});
}

void KernelLaunch::compare(const std::byte* from, std::size_t size, ByteSpan element,
                           std::byte* differs) {
  add({.job = {.action = Action::kCompare,
               .from = from,
               .to = differs,
               .run = static_cast<std::int64_t>(size)},
       .pattern = pattern_of(element)});
}

void KernelLaunch::rearrange(Action action, const std::byte* from, std::byte* to, std::size_t size,
                             std::size_t width) {
  add({.job = {.action = action,
               .from = from,
               .to = to,
               .run = static_cast<std::int64_t>(size),
               .period = static_cast<std::int64_t>(width)}});
}

void KernelLaunch::add(Entry entry) {
  Job& job = entry.job;
  job.word = widest_word(job, entry.nest);
  job.steps = (entry.nest != nullptr ? entry.nest->bytes() : job.run) / job.word;
  if (job.steps == 0) return;
  job.first_tile = tile_count_;
  tile_count_ += ceil_divide(job.steps, kTileSteps);
  table_size_ += sizeof(Job);
  if (!entry.pattern.empty()) {
    job.period = std::ssize(entry.pattern);
    table_size_ += entry.pattern.size() + kWidestWord;
  }
  if (entry.nest != nullptr) {
    job.loop_count = std::ssize(entry.nest->levels);
    for (const LoopNest::Level& level : entry.nest->levels) {
      table_size_ += sizeof(JobLoop) +
                     (level.from.offsets.size() + level.to.offsets.size()) * sizeof(std::int64_t);
    }
  }
  entries_.push_back(std::move(entry));
}

void KernelLaunch::write_table(std::byte* table, const std::byte* address) const {
  std::size_t used = entries_.size() * sizeof(Job);
  // Puts values after the jobs, and returns where they will be on the device.
  const auto append = [&]<class T>(const std::vector<T>& values,
                                   std::size_t alignment = alignof(std::int64_t)) -> const T* {
    if (values.empty()) return nullptr;
    const std::size_t at = round_up(used, alignment);
    copy_bytes(std::as_bytes(std::span(values)), table + at);
    used = at + values.size() * sizeof(T);
    return reinterpret_cast<const T*>(address + at);
  };
  std::byte* next_job = table;
  std::vector<JobLoop> loops;
  for (const Entry& entry : entries_) {
    loops.clear();
    for (std::int64_t i = 0; i < entry.job.loop_count; ++i) {
      const LoopNest::Level& level = entry.nest->levels[i];
      loops.push_back({.count = level.count,
                       .from = {level.from.stride, append(level.from.offsets)},
                       .to = {level.to.stride, append(level.to.offsets)}});
    }
    Job job = entry.job;
    job.loops = append(loops);
    job.pattern = append(entry.pattern, kWidestWord);
    store_le(next_job, job);
    next_job += sizeof(Job);
  }
}

void KernelLaunch::launch(Queue& queue) const {
  if (entries_.empty()) return;
  std::byte* const table = queue.take(Memory::kPinned, table_size_);
  std::byte* const address = queue.take(Memory::kDevice, table_size_);
  write_table(table, address);
  queue.stream().upload(table, address, table_size_);
  queue.stream().run(reinterpret_cast<const Job*>(address), job_count(), tile_count_);
}

}  // namespace blazarr::device
