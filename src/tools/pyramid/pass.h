// One pass of a pyramid: it reads one level, and makes several below it while they are in memory.
//
// Each level is cut into blocks of whole objects, and a block is made of whole blocks of the level
// above. A task makes one block of the last level, depth first: it makes each block above, writes
// it, and shrinks it into its place. So it holds one block of each level, and writes each object
// once. A task gives the same result however often it runs.
#pragma once

#include "kernel/downsample.h"
#include "plan/box.h"
#include "tools/copy/source_chunks.h"
#include "tools/tasks.h"

namespace blazarr {

struct PassLevel {
  std::shared_ptr<const StoredArray> array;
  // By how much each axis of the level above is divided.
  Shape factors;
  // How many elements of level 0 an element stands for, along each axis.
  Shape span;
  Shape block = {};

  std::uint64_t block_bytes() const;
};

class PyramidPass : public std::enable_shared_from_this<PyramidPass> {
 public:
  // `from` has the values of the first level, which is written unless it is that array. `source`
  // tells where level 0 has data. Without it, all of the levels is written.
  PyramidPass(std::shared_ptr<const StoredArray> from, std::vector<PassLevel> levels,
              Downsampler downsampler, std::optional<SourceChunks> source);

  // These are as in `Step`, but the tasks own the pass.
  TaskGroup tasks() const;
  std::uint64_t task_bytes() const { return levels_.back().block_bytes(); }
  std::uint64_t thread_bytes() const { return bytes_to_make(levels_.size() - 1); }
  bool needs_calling_thread() const;
  std::string description() const;

 private:
  Box elements_of_blocks(std::size_t level, const Box& blocks) const;
  bool has_data(std::size_t level, const Box& elements) const;
  // What a thread needs to make a block, apart from the block itself.
  std::uint64_t bytes_to_make(std::size_t level) const;
  const std::byte* make(std::size_t level, const Box& elements, Scratch& scratch) const;
  void shrink_above(std::size_t level, const Box& elements, MutableByteSpan values) const;

  std::shared_ptr<const StoredArray> from_;
  std::vector<PassLevel> levels_;
  Downsampler downsampler_;
  std::optional<SourceChunks> source_;
  int io_concurrency_;
  Dims block_counts_;
  // The numbers of the last level's blocks that have data. It is absent if all are written.
  std::optional<std::vector<std::int64_t>> blocks_;
};

}  // namespace blazarr
