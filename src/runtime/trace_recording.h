// Collects what the engine traces.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "runtime/trace.h"

namespace blazarr::trace {

struct Event {
  std::int64_t start_nanoseconds = 0;
  std::int64_t nanoseconds = 0;
  Stage stage = Stage::kRead;
};

struct Totals {
  std::array<std::uint64_t, static_cast<std::size_t>(Counter::kCount)> counters = {};
  std::array<std::int64_t, static_cast<std::size_t>(Stage::kCount)> nanoseconds = {};

  std::uint64_t& operator[](Counter c) { return counters.at(static_cast<std::size_t>(c)); }
  std::uint64_t operator[](Counter c) const { return counters.at(static_cast<std::size_t>(c)); }
  std::int64_t& operator[](Stage s) { return nanoseconds.at(static_cast<std::size_t>(s)); }
  std::int64_t operator[](Stage s) const { return nanoseconds.at(static_cast<std::size_t>(s)); }
};

struct ThreadLog {
  int thread_id = 0;
  std::string thread_name;
  Totals totals;
  // Only about the first million events are kept, which bounds a long profile's memory. The totals
  // count all events.
  std::vector<Event> events;
};

// Collects the traces of all threads, from its construction until `stop`. Thread-safe.
class Recording {
 public:
  struct State;

  Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  void stop();

  Totals totals() const;
  // Event times count from the start of the recording.
  std::vector<ThreadLog> logs() const;
  std::uint64_t peak_bytes() const;
  std::int64_t wall_nanoseconds() const;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace blazarr::trace
