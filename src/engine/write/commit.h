// The last steps of every write: an object is rebuilt with some of its chunks replaced, and
// committed on condition that no one else has changed it. If someone has, it starts again.
//
// A shard is written as a stream, in slot order, and its untouched chunks are copied still encoded.
#pragma once

#include <optional>

#include "base/function_ref.h"
#include "engine/stored_array.h"
#include "plan/factor.h"
#include "runtime/parallel.h"

namespace blazarr {

// The memory in which one chunk is built and encoded.
struct EncodeScratch {
  Scratch elements;
  ChainScratch decoding;
  ChainScratch encoding;
};

// New contents for some of the chunks of one object.
class ObjectEdit {
 public:
  struct Target {
    std::int64_t slot;
    // What `encode` is told.
    std::int64_t number;
  };
  // Fetches the chunk that is being replaced, or gives null if there is none.
  using OldChunk = FunctionRef<CodecInput*()>;

  // Of a shard: the chunks that change, each once.
  virtual std::vector<Target> targets() const = 0;

  // How much of the object is replaced. If that is all within the array's shape, damage to the old
  // one does not matter.
  virtual Coverage coverage() const = 0;

  virtual Transaction::Contents contents() const {
    using enum Transaction::Contents;
    return coverage() == Coverage::kPart ? kMergedChunks : kNewChunks;
  }

  // The new chunk, or nothing to leave it out. Called from several threads, and again on a retry.
  virtual std::optional<ByteSpan> encode(std::int64_t number, OldChunk old,
                                         EncodeScratch& scratch) const = 0;

  // Of a plain chunk, in place of `encode`: appends the new chunk, or does nothing and gives false.
  virtual bool append_directly(Transaction& /*transaction*/) const { return false; }

 protected:
  ~ObjectEdit() = default;
};

void commit(const StoredArray& array, DimsView object, const ObjectEdit& edit);

// For a loop each of whose items is a commit.
ParallelOptions sharing_commits(const StoredArray& array);

}  // namespace blazarr
