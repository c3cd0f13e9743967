// One pass of a copy over an array. Each task writes a block of the objects of `to`.
//
// A task gives the same result however often it runs. Resuming and helpers rely on that.
#pragma once

#include "tools/copy/blocks.h"
#include "tools/copy/source_chunks.h"
#include "tools/tasks.h"

namespace blazarr {

class Step {
 public:
  // What passes from one array to the other.
  enum class Payload : std::uint8_t {
    kObjects,        // whole chunks or shards, as they are stored
    kChunks,         // encoded chunks, which go into other shards
    kValues,         // decoded values
    kCheckedValues,  // decoded values, and it is an error if encoding changes one
  };

  // `block` counts objects, and is more than one only for values. Without `source_chunks`, all of
  // the array is written.
  Step(Payload payload, std::shared_ptr<const StoredArray> from,
       std::shared_ptr<const StoredArray> to, DimsView block,
       std::optional<SourceChunks> source_chunks, std::uint64_t memory);

  const StoredArray& from() const { return *from_; }
  const StoredArray& to() const { return *to_; }

  // The tasks refer to this step, which must outlive them.
  TaskGroup tasks() const;
  // The memory that a task holds throughout, and the extra memory of each thread that works on it.
  std::uint64_t task_bytes() const;
  std::uint64_t thread_bytes() const;
  bool needs_calling_thread() const;
  // Steps that have the same tasks have the same description.
  std::string description() const;

 private:
  bool decodes() const { return payload_ >= Payload::kValues; }
  Box elements_of_blocks(const Box& blocks) const;
  void run(std::int64_t task) const;
  void move_object(DimsView position) const;
  void move_values(const Box& elements) const;

  Payload payload_;
  std::shared_ptr<const StoredArray> from_;
  std::shared_ptr<const StoredArray> to_;
  Dims block_;
  std::optional<SourceChunks> source_chunks_;
  // The most bytes that a task fetches at once, unless it decodes.
  std::uint64_t part_bytes_;
  std::uint64_t block_bytes_;
  Dims block_counts_;
  // The numbers of the blocks that have data. It is absent if all blocks are written.
  std::optional<std::vector<std::int64_t>> blocks_;
};

}  // namespace blazarr
