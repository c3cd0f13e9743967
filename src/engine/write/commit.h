// The commit protocol, by which every write replaces some of the chunks of one object.
//
// 1. Begin a transaction on the object's key.
// 2. If any of the old object must be kept, read it through the transaction. That makes the commit
//    conditional on the key still having that version. A full overwrite is unconditional.
// 3. Append the new object. A shard is streamed in slot order, in blocks that threads prepare in
//    parallel. Its untouched chunks are copied still encoded, and its index is written last.
// 4. Commit, or erase the key if no chunk is left. If the store cannot erase conditionally, commit
//    a chunk of the fill value or an empty shard instead.
// 5. If another writer came first, or the old version can no longer be read, start again at 1.
// 6. Drop the edited chunks from every cache, also after a failure (engine/cache/invalidation.h).
//
// So a reader sees the old object or the new one, and concurrent writers lose none of each other's
// elements. Nothing is atomic across objects.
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
    // The edit's own number for the chunk, which is passed to `encode`.
    std::int64_t number;
  };
  // Fetches the chunk that is being replaced, or gives null if there is none.
  using OldChunk = FunctionRef<CodecInput*()>;

  // The chunks that change, each listed once. It is called only for a shard.
  virtual std::vector<Target> targets() const = 0;

  // How much of the object is replaced. Damage to the old object is an error only for `kPart`.
  virtual Coverage coverage() const = 0;

  virtual Transaction::Contents contents() const {
    using enum Transaction::Contents;
    return coverage() == Coverage::kPart ? kMergedChunks : kNewChunks;
  }

  // Returns the new chunk, or nothing to leave it out. It is called from several threads, and again
  // on a retry.
  virtual std::optional<ByteSpan> encode(std::int64_t number, OldChunk old,
                                         EncodeScratch& scratch) const = 0;

  // A shortcut for a plain chunk: appends the new chunk and returns true, so that `encode` is not
  // called. If it returns false, it must have done nothing.
  virtual bool append_directly(Transaction& /*transaction*/) const { return false; }

 protected:
  ~ObjectEdit() = default;
};

void commit(const StoredArray& array, DimsView object, const ObjectEdit& edit);

// The options for a parallel loop whose items are commits.
ParallelOptions commit_loop(const StoredArray& array);

}  // namespace blazarr
