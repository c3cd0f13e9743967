// One pass over an array: each task writes a block of the objects of `to`. A task gives the same
// result however often it runs, which is all that resuming and spreading a copy need.
#pragma once

#include "tools/copy/source_chunks.h"
#include "tools/tasks.h"

namespace blazarr {

class Step {
 public:
  // What passes from one array to the other.
  enum class Moves : std::uint8_t {
    kObjects,        // as they are stored
    kChunks,         // still encoded, into other shards
    kValues,         // decoded
    kCheckedValues,  // and it is an error if encoding changes one
  };

  // `block` counts objects, and is more than one only for values. Without `presence`, all of the
  // array is written.
  Step(Moves moves, std::shared_ptr<const StoredArray> from, std::shared_ptr<const StoredArray> to,
       DimsView block, std::optional<Presence> presence, std::uint64_t memory);

  const StoredArray& from() const { return *from_; }
  const StoredArray& to() const { return *to_; }

  // Its tasks refer to this step.
  TaskGroup tasks() const;
  // What a task holds throughout, and what each thread that works on it needs besides.
  std::uint64_t task_bytes() const;
  std::uint64_t thread_bytes() const;
  bool needs_calling_thread() const;
  // Equal for steps whose tasks are the same.
  std::string description() const;

 private:
  bool decodes() const { return moves_ >= Moves::kValues; }
  Box elements_of_blocks(const Box& blocks) const;
  void find_blocks(Box blocks);
  void run(std::int64_t task) const;
  void move_object(DimsView position) const;
  void move_values(const Box& elements) const;

  Moves moves_;
  std::shared_ptr<const StoredArray> from_;
  std::shared_ptr<const StoredArray> to_;
  Dims block_;
  std::optional<Presence> presence_;
  // The most that a task fetches at once, unless it decodes.
  std::uint64_t part_bytes_;
  std::uint64_t block_bytes_;
  Dims block_counts_;
  // The numbers of the blocks that have data, unless all do.
  std::optional<std::vector<std::int64_t>> blocks_;
};

// The memory of one element. That of a string is a guess.
std::uint64_t element_bytes(const StoredArray& array);

}  // namespace blazarr
