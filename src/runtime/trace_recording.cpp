// Each thread writes to a log of its own in each recording, so threads do not slow each other.
#include "runtime/trace_recording.h"

#include <algorithm>
#include <chrono>
#include <list>

#include "base/function_ref.h"
#include "os/fork.h"
#include "os/per_thread.h"
#include "os/thread.h"

namespace blazarr::trace {
namespace {

constexpr std::size_t kMaxEventsPerThread = std::size_t{1} << 20U;

std::int64_t now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

constinit std::atomic<std::int64_t> held_bytes;
constinit thread_local Span* innermost_span = nullptr;

}  // namespace

struct Recording::State {
  std::int64_t start = now();
  std::atomic<std::int64_t> end = 0;
  std::atomic<std::int64_t> peak_bytes = 0;
  // This state's `LeafLock` guards the list, and each log's own `LeafLock` guards its contents.
  std::list<ThreadLog> logs;

  ThreadLog& new_log() {
    ThreadLog log = {thread_id(), thread_name(), {}, {}};
    const LeafLock lock(this);
    return logs.emplace_back(std::move(log));
  }

  void for_each_log(FunctionRef<void(ThreadLog&)> visit) {
    std::vector<ThreadLog*> all;
    {
      const LeafLock lock(this);
      for (ThreadLog& log : logs) all.push_back(&log);
    }
    for (ThreadLog* log : all) {
      const LeafLock lock(log);
      visit(*log);
    }
  }
};

namespace {

// The recordings that are running. Its `LeafLock` guards `states` and changes to `version`.
struct Running {
  std::vector<std::shared_ptr<Recording::State>> states;
  std::atomic<std::uint64_t> version = 0;
};

// Never destroyed: threads may trace while the process exits.
Running& running() {
  static auto* const all = new Running;
  return *all;
}

struct OwnLog {
  std::shared_ptr<Recording::State> state;
  ThreadLog* log;
};

struct OwnLogs {
  std::vector<OwnLog> logs;
  std::uint64_t version = 0;
};

void for_each_own_log(FunctionRef<void(Recording::State&, ThreadLog&)> update) {
  auto& [own, version] = per_thread<OwnLogs>();
  if (version != running().version) {
    std::vector<std::shared_ptr<Recording::State>> states;
    {
      const LeafLock lock(&running());
      states = running().states;
      version = running().version;
    }
    std::erase_if(own, [&](const OwnLog& log) { return std::erase(states, log.state) == 0; });
    for (const auto& state : states) own.push_back({state, &state->new_log()});
  }
  for (const OwnLog& log : own) {
    const LeafLock lock(log.log);
    update(*log.state, *log.log);
  }
}

}  // namespace

void add_to_counter(Counter counter, std::uint64_t amount) {
  for_each_own_log([&](Recording::State&, ThreadLog& log) { log.totals[counter] += amount; });
}

void add_to_held_bytes(std::int64_t change) {
  const std::int64_t held = held_bytes += change;
  if (change < 0) return;
  for_each_own_log([&](Recording::State& state, ThreadLog&) {
    std::int64_t peak = state.peak_bytes;
    while (peak < held && !state.peak_bytes.compare_exchange_weak(peak, held)) {
    }
  });
}

void Span::begin() {
  outer_ = std::exchange(innermost_span, this);
  start_ = now();
}

void Span::end() {
  const std::int64_t nanoseconds = now() - start_;
  innermost_span = outer_;
  if (outer_ != nullptr) outer_->inner_nanoseconds_ += nanoseconds;
  for_each_own_log([&](Recording::State& state, ThreadLog& log) {
    if (start_ < state.start) return;
    log.totals[stage_] += nanoseconds - inner_nanoseconds_;
    if (log.events.size() < kMaxEventsPerThread) {
      log.events.push_back({start_ - state.start, nanoseconds, stage_});
    }
  });
}

Recording::Recording() : state_(std::make_shared<State>()) {
  const LeafLock lock(&running());
  running().states.push_back(state_);
  ++running().version;
  ++recordings;
}

// Each thread keeps the state alive until it next traces, so the events are freed here.
Recording::~Recording() {
  stop();
  state_->for_each_log([](ThreadLog& log) { log.events = std::vector<Event>(); });
}

void Recording::stop() {
  const LeafLock lock(&running());
  if (std::erase(running().states, state_) == 0) return;
  state_->end = now();
  ++running().version;
  --recordings;
}

Totals Recording::totals() const {
  Totals sum;
  state_->for_each_log([&](const ThreadLog& log) {
    std::ranges::transform(sum.counters, log.totals.counters, sum.counters.begin(), std::plus());
    std::ranges::transform(sum.nanoseconds, log.totals.nanoseconds, sum.nanoseconds.begin(),
                           std::plus());
  });
  return sum;
}

std::vector<ThreadLog> Recording::logs() const {
  std::vector<ThreadLog> copies;
  state_->for_each_log([&](const ThreadLog& log) { copies.push_back(log); });
  return copies;
}

std::uint64_t Recording::peak_bytes() const { return state_->peak_bytes; }

std::int64_t Recording::wall_nanoseconds() const {
  const std::int64_t end = state_->end;
  return (end != 0 ? end : now()) - state_->start;
}

}  // namespace blazarr::trace
