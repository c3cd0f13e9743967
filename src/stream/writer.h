// The state behind a `StreamWriter`. The Python module uses it directly, for its fast path.
#pragma once

#include "os/fork.h"
#include "stream/array_stream.h"

namespace blazarr {

// An array of a writer, whether or not it has rows.
struct StreamMember {
  Array array;
  WriteOptions write = {};
  DimensionNames names = {};
  // Null if the array can take no rows. `refusal` then says why.
  std::unique_ptr<ArrayStream> stream = {};
  std::exception_ptr refusal = {};
};

using StreamMembers = std::map<std::string, StreamMember, std::less<>>;

class StreamWriter::State {
 public:
  // The caller sets only `array` and `write` in each member.
  State(StreamMembers members, const StreamOptions& options);

  bool is_inherited() const { return generation_ != fork_generation(); }
  const StreamMembers& members() const { return parts_->members; }
  // Throws `ArgumentError` for an unknown name.
  const StreamMember& member(std::string_view name) const;

 private:
  friend StreamWriter;

  // scheduler.h lists the transitions. An interrupted `close` leaves the writer in `kClosing`, and
  // the next `close` goes on from there.
  enum class Phase : std::uint8_t { kOpen, kClosing, kClosed };

  // A forked child leaks these, since their locks may be held.
  struct Parts {
    std::shared_ptr<Scheduler> scheduler;
    StreamMembers members;
  };

  Scheduler& scheduler() const { return *parts_->scheduler; }
  void check_process() const;
  void check_open() const;

  std::uint64_t generation_ = fork_generation();
  std::optional<bool> durable_;
  std::unique_ptr<Parts> parts_;
  std::atomic<Phase> phase_ = Phase::kOpen;
};

}  // namespace blazarr
